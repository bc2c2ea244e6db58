package packer

import (
	"cmp"
	"slices"
)

// usableGapShare is about how much of a Node's free room moved pods get to use. The rest is left over in pieces,
// or because another resource runs out there first.
const usableGapShare = 0.5

// supply is how much of one resource some Nodes have, and what those Nodes cost.
type supply struct{ used, free, price float64 }

// usable is what would be lost with the Nodes.
func (s supply) usable() float64 { return s.used + usableGapShare*s.free }

func (s supply) utilization() float64 { return s.used / (s.used + s.free) }

// supplyOf has an element for each resource. It is zero for one that the Node lacks.
func (r *repacker) supplyOf(c *Candidate) []supply {
	supplies := make([]supply, len(r.resources))
	for d := range supplies {
		s := supply{free: float64(r.byName[c.Node].free[d]), price: c.Price}
		for _, g := range r.groupOf[c] {
			s.used += float64(g.class.requests[d]) * float64(len(g.pods))
		}
		if s.usable() > 0 {
			supplies[d] = s
		}
	}
	return supplies
}

// sortForRemoval puts first, within a priority, the Nodes whose removal saves the most for the room that is lost.
// Nodes can go until their pool runs out of one resource, so only the scarcest counts as room. Where that is
// memory, a Node with many cores and little memory goes early, however busy its cores are.
func (r *repacker) sortForRemoval(candidates []*Candidate) {
	own, ofPool := make([][]supply, len(candidates)), map[string][]supply{}
	for i, c := range candidates {
		if ofPool[c.Pool] == nil {
			ofPool[c.Pool] = make([]supply, len(r.resources))
		}
		own[i] = r.supplyOf(c)
		for d, s := range own[i] {
			total := &ofPool[c.Pool][d]
			total.used, total.free, total.price = total.used+s.used, total.free+s.free, total.price+s.price
		}
	}
	gain := make(map[*Candidate]float64, len(candidates))
	for i, c := range candidates {
		var highest float64
		for d, total := range ofPool[c.Pool] {
			if own[i][d].price > 0 && total.utilization() > highest {
				// The room is put at its pool's average price, so that resources and pools can be compared.
				room := total.price * own[i][d].usable() / total.usable()
				highest, gain[c] = total.utilization(), (c.Price-r.prices.ofMoving(c))/room
			}
		}
	}
	slices.SortStableFunc(candidates, func(a, b *Candidate) int { return cmp.Or(b.Priority-a.Priority, cmp.Compare(gain[b], gain[a])) })
}

// sortForReplacement puts first, within a pool and a priority, the Nodes whose pods are worth the least for the
// Node's price, counting the cost of moving them.
func (r *repacker) sortForReplacement(candidates []*Candidate) {
	use := make(map[*Candidate]float64, len(candidates))
	for _, c := range candidates {
		use[c] = (r.worthOn(c) + r.prices.ofMoving(c)) / max(c.Price, 1e-9)
	}
	slices.SortStableFunc(candidates, func(a, b *Candidate) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), b.Priority-a.Priority, cmp.Compare(use[a], use[b]))
	})
}
