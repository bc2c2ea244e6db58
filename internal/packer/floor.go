package packer

import (
	"math"
	"slices"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
)

// zonePremium is how much dearer than the cheapest a Node for a pool's floor may be, to be in an emptier zone.
// Without it, a floor of spot Nodes would be all in one zone.
const zonePremium = 0.2

// Shortfall is why a pool gets fewer Nodes for its floor than it lacks.
type Shortfall struct {
	// Limited is set if the cause is one of the pool's limits.
	Limited bool
	Why     string
}

// FillFloor plans that many Nodes for no pods: the pool's cheapest that have room for its daemons, spread over
// zones. Shortfall is nil if it has planned them all.
func FillFloor(view *View, poolName string, count int) (claims []Claim, shortfall *Shortfall) {
	m := newModel(view, nil, demand{pools: []string{poolName}})
	p := m.poolNamed(poolName)
	for len(claims) < count {
		claim, ok := m.floorNode(p)
		if !ok {
			shortfall = m.explainFloor(p)
			break
		}
		claims = append(claims, claim)
	}
	m.allowDearerFallbacks(claims)
	return claims, shortfall
}

func (m *model) poolNamed(name string) *pool {
	if i := slices.IndexFunc(m.pools, func(p *pool) bool { return p.Name == name }); i >= 0 {
		return m.pools[i]
	}
	return nil
}

// suitsFloor rules out the types that are bought only when asked for, since no pod asks.
func (o *option) suitsFloor(p *pool) bool {
	return o.pool == p && o.room[dimPods] > 0 && o.offering.OptIn == nil
}

// floorNode launches a Node of the pool for no pod.
func (m *model) floorNode(p *pool) (Claim, bool) {
	allowed := newBitset(len(m.options))
	for i := range m.options {
		if m.options[i].suitsFloor(p) {
			allowed.set(i)
		}
	}
	if p.hasFailures() {
		allowed = m.leastFailed(allowed, m.newVector(), nil)
	}
	best, ceiling := -1, math.Inf(1)
	for i := range allowed.all() {
		switch o := &m.options[i]; {
		case !o.launchable():
		case best < 0:
			best, ceiling = i, o.offering.Price*(1+zonePremium)
		case o.offering.Price <= ceiling && m.nodesIn[poolZone{p.Name, o.offering.Zone}] < m.nodesIn[poolZone{p.Name, m.options[best].offering.Zone}]:
			best = i
		}
	}
	if best < 0 {
		return Claim{}, false
	}
	// A NodeClaim takes the cheapest offering that it admits, so it must admit none that is cheaper than the chosen one.
	for i := range m.options {
		if m.options[i].offering.Price < m.options[best].offering.Price {
			allowed.unset(i)
		}
	}
	return m.claim(best, allowed, m.newVector(), math.Inf(1)), true
}

// explainFloor says what stopped the option that came closest.
func (m *model) explainFloor(p *pool) *Shortfall {
	if p.Hold != "" {
		return &Shortfall{Why: p.Hold}
	}
	why := "no offering has room for the daemons, other than types that are bought only when a pod or spec.requirements asks for them"
	for i := range m.options {
		switch o := &m.options[i]; {
		case !o.suitsFloor(p):
		case o.offering.Unavailable:
			why = m.describe(nil, noCapacity, i)
		default:
			return &Shortfall{Limited: true, Why: m.describe(nil, overLimit, i)}
		}
	}
	return &Shortfall{Why: why}
}

// floorPools names the candidates' pools that have a floor.
func floorPools(view *View, candidates []*Candidate) (names []string) {
	for _, p := range view.Pools {
		if p.AboveFloor != nil && slices.ContainsFunc(candidates, func(c *Candidate) bool { return c.Pool == p.Name }) {
			names = append(names, p.Name)
		}
	}
	return names
}

// keepFloor adds to the claims of a command what its pool's floor needs in place of the Nodes, which are of one pool.
// The new Nodes count only for this command, since they are not ready before it ends. Roll back after a shortfall.
func (m *model) keepFloor(nodes []*Candidate, claims []Claim) ([]Claim, *Shortfall) {
	p := m.poolNamed(nodes[0].Pool)
	if p == nil || p.AboveFloor == nil {
		return claims, nil
	}
	healthy, launched := 0, 0
	for _, c := range nodes {
		if !c.Unhealthy {
			healthy++
		}
	}
	for i := range claims {
		if claims[i].Pool == p.Name {
			launched++
		}
	}
	// A pool that is below its floor already gets no more than a Node for a Node. Provisioning sees to the rest.
	for ; launched < min(healthy-(*p.AboveFloor-p.lost), len(nodes)); launched++ {
		claim, ok := m.floorNode(p)
		if !ok {
			return claims, m.explainFloor(p)
		}
		claims = append(claims, claim)
	}
	m.change(func(sign int) { p.lost += sign * max(healthy-launched, 0) })
	return claims, nil
}

// cheapensFloor reports whether an Empty Node is worth replacing with the one that the floor needs in its place.
// It narrows the claim to the offerings for which that holds.
func (m *model) cheapensFloor(c *Candidate, claim *Claim) bool {
	ceiling := c.Price * (1 - minSaving)
	if c.Price == 0 || claim.Offering.Price > ceiling {
		return false
	}
	return m.narrow(claim, m.optionOf(claim), ceiling, c.Spot && claim.Offering.CapacityType == cluster.CapacitySpot)
}
