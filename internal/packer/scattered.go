package packer

import (
	"cmp"
	"slices"
)

// scatterShare is the share of the Nodes still to come that a class must need, for each of them to take its pods first.
const scatterShare = 0.6

// scattered is a batch of which a Node takes only a few pods. Left to the end, each would get a small Node of its own.
type scattered struct {
	*batch
	// nodesPerPod is how many Nodes its class needs, in all domains, for each pod that the batch has left.
	nodesPerPod float64
}

func (s scattered) nodesNeeded() float64 { return float64(s.left) * s.nodesPerPod }

// scatteredOf returns those that need the most Nodes first.
func scatteredOf(batches []*batch) (found []scattered) {
	podsOf := map[*class]int{}
	for _, b := range batches {
		if perNode := b.class.capacityOnDraft(nil, b.left); 0 < perNode && perNode < b.left && !b.follows {
			found = append(found, scattered{b, 1 / float64(perNode*b.left)})
			podsOf[b.class] += b.left
		}
	}
	for i, s := range found {
		found[i].nodesPerPod *= float64(podsOf[s.class])
	}
	slices.SortStableFunc(found, func(a, b scattered) int { return cmp.Compare(b.nodesNeeded(), a.nodesNeeded()) })
	return found
}

// addScattered gives the draft the pods that would run out of Nodes, if all further ones were of its size.
func (t *tier) addScattered(seed *batch) {
	least := scatterShare * t.value / t.options[t.draft.option].price
	for _, s := range t.scattered {
		if s.nodesNeeded() < least || !s.isGoodBuyAt(seed.pricing) || !t.mayFill(s.batch, seed) {
			continue
		}
		if pods := t.draft.capacity(s.batch); pods > 0 {
			t.draft.add(s.batch, pods)
		}
	}
}
