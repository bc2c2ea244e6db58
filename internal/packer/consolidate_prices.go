package packer

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/offering"
)

const (
	// minSaving is the share of their price that replacing Nodes must save. It keeps small changes
	// in price from moving pods back and forth.
	minSaving = 0.05
	// movePriceShare is what moving a pod must save, as a share of what its pool pays for an average pod.
	// So moving all of a pool's pods must save that share of its price.
	movePriceShare = 0.2
	// tightWaste is the share of a pool's price that pays for no pod, below which moves must save more, up to all
	// of what an average pod costs. A pool's last gaps are what restarts and rollouts use, so Nodes that are
	// removed by filling them are soon launched again.
	tightWaste = 0.12
	// minSpotTypes is how many instance types a spot Node must have to choose from to replace another. With
	// fewer, each replacement leads towards the one cheapest type, which is often the next to be taken back.
	minSpotTypes = 10
)

// movePrices weigh what a command saves against the pods that it moves. All are prices for an hour.
type movePrices struct {
	// ofMove is, by pool, what moving one pod must save.
	ofMove map[string]float64
	// worth is what a pod of each class would cost on perfectly filled new Nodes. It is zero if none can be launched.
	worth map[*class]float64
}

func newMovePrices(p *consolidation, candidates []*Candidate) *movePrices {
	prices := &movePrices{ofMove: map[string]float64{}, worth: map[*class]float64{}}
	pods, batchOf := map[string]int{}, map[*class]*batch{}
	var batches []*batch
	for _, c := range candidates {
		prices.ofMove[c.Pool] += c.Price
		pods[c.Pool] += len(c.Pods)
		for _, g := range p.groupOf[c] {
			if batchOf[g.class] == nil {
				batchOf[g.class] = &batch{class: g.class, mask: g.class.mask}
				batches = append(batches, batchOf[g.class])
			}
			batchOf[g.class].left += len(g.pods)
		}
	}
	t := &tier{model: p.model, demand: make([]float64, len(p.resources))}
	t.front = t.paretoFront(batches, 0, len(p.options))
	for _, b := range t.price(batches) {
		prices.worth[b.class] = b.value
	}
	used := map[string]float64{}
	for _, c := range candidates {
		for _, g := range p.groupOf[c] {
			used[c.Pool] += prices.worth[g.class] * float64(len(g.pods))
		}
	}
	for pool, price := range prices.ofMove {
		share := movePriceShare
		// Pods are worth more than their Nodes if those could not be bought at that price now. That says nothing of gaps.
		if used[pool] < price {
			share = max(share, 1-(1-used[pool]/price)/tightWaste)
		}
		prices.ofMove[pool] = share * price / float64(max(pods[pool], 1))
	}
	return prices
}

// ofMoving is what moving the Node's pods must save. A Node whose price is not known is never kept for its pods' sake.
func (p *movePrices) ofMoving(c *Candidate) float64 {
	if c.Price == 0 {
		return 0
	}
	return p.ofMove[c.Pool] * float64(len(c.Pods))
}

// ceiling is the most that the Nodes' replacements may cost. It is negative if even removing them saves too little.
func (p *movePrices) ceiling(nodes []*Candidate) float64 {
	var moving float64
	for _, c := range nodes {
		moving += p.ofMoving(c)
	}
	price := priceOf(nodes)
	return price - max(price*minSaving, moving)
}

// pays reports whether the relocation is worth making. It narrows the claims to the offerings for which that holds.
func (r *repacker) pays(nodes []*Candidate, moved *relocation) bool {
	ceiling, price := r.prices.ceiling(nodes), totalPrice(moved.claims)
	if price > ceiling || len(moved.claims) > 0 && ceiling == 0 {
		return false
	}
	fromSpot := slices.ContainsFunc(nodes, func(c *Candidate) bool { return c.Spot })
	for i := range moved.claims {
		claim := &moved.claims[i]
		spotForSpot := fromSpot && claim.Offering.CapacityType == cluster.CapacitySpot
		share := 1 / float64(len(moved.claims))
		if price > 0 {
			share = claim.Offering.Price / price
		}
		if !r.narrow(claim, moved.options[i], ceiling*share, spotForSpot) {
			return false
		}
	}
	return true
}

// narrow drops the fallbacks of a replacement that cost more than the ceiling. It reports whether enough are left.
func (m *model) narrow(claim *Claim, option int, ceiling float64, spotForSpot bool) bool {
	admitted, _ := offering.Selector(claim.Requirements) // They are our own, and so well formed.
	chosen := &m.options[option]
	claim.Requirements = m.requirements(option, func(i int) bool {
		o := &m.options[i]
		return o == chosen || o.pool == chosen.pool && o.offering.Price <= ceiling &&
			(!spotForSpot || o.offering.CapacityType == cluster.CapacitySpot) && admitted.Matches(labels.Set(o.offering.Labels))
	})
	return !spotForSpot || m.availableTypes(chosen.pool, claim.Requirements) >= minSpotTypes
}

// availableTypes counts the instance types of a claim's requirements that are not known to be sold out.
func (m *model) availableTypes(p *pool, requirements []corev1.NodeSelectorRequirement) (count int) {
	admitted, _ := offering.Selector(requirements) // They are our own, and so well formed.
	for _, name := range requirements[0].Values {
		if slices.ContainsFunc(p.byType[name], func(i int) bool {
			o := m.options[i].offering
			return !o.Unavailable && admitted.Matches(labels.Set(o.Labels))
		}) {
			count++
		}
	}
	return count
}
