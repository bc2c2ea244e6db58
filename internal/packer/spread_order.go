package packer

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/resourceversion"
)

// The scheduler checks a required spread over zones for one pod at a time, against the pods that are bound by then and
// those nominated to the same Node. So a plan that is even as a whole holds only if the zones take turns in the
// scheduler's queue, and if each Node gets at most maxSkew of the pods. Other pods stray, and leave gaps too small to use.

// strayCost is what a pod that strays adds to the bill, as a share of what its room costs. It is a little less
// than was measured with a real scheduler.
const strayCost = 0.25

// domainSpread returns the class's first required spread over a topology key such as the zone, or nil.
func (c *class) domainSpread() *check {
	if i := slices.IndexFunc(c.domainChecks, func(k check) bool { return k.kind == spread }); i >= 0 {
		return &c.domainChecks[i]
	}
	return nil
}

// sortForSpread puts first the pods without a preferred Node, in the order of the scheduler's queue. That is the order
// in which they were created or last failed, and so written. For the others, the domains of their preferred
// Nodes take turns, the emptiest first. Each pod then passes the spread if they all do together.
func (m *model) sortForSpread(g group) {
	k := g.class.domainSpread()
	if k == nil {
		return
	}
	slices.SortStableFunc(g.pods, func(a, b *Pod) int {
		order, _ := resourceversion.CompareResourceVersion(a.Object.ResourceVersion, b.Object.ResourceVersion) // Without one, they are equal.
		return order
	})
	counts, turns := slices.Clone(k.counter.inDomain), make(map[*Pod]int32, len(g.pods))
	for _, p := range g.pods {
		if n := m.byName[p.Prefer]; n != nil {
			if domain := k.counter.topologyKey.ofNode[n.index]; domain != noDomain {
				counts[domain]++
				turns[p] = counts[domain]
			}
		}
	}
	slices.SortStableFunc(g.pods, func(a, b *Pod) int { return cmp.Compare(turns[a], turns[b]) })
}

// limitSpreadPerNode sets spreadPerNode for the classes that the claims have enough Nodes for. It returns the share of
// the claims' pods, by size, that are beyond those limits.
func (m *model) limitSpreadPerNode(claims []Claim) (crowded float64) {
	total, beyond, onNode := map[*class]int{}, map[*class]int{}, map[*class]int32{}
	var all float64
	for i := range claims {
		clear(onNode)
		for _, pod := range claims[i].Pods {
			c := m.classOf[pod]
			all += roughSize(c.requests)
			if k := c.domainSpread(); k != nil && k.self == 1 {
				total[c]++
				if onNode[c]++; onNode[c] > k.maxSkew {
					beyond[c]++
				}
			}
		}
	}
	for c, pods := range total {
		if k := c.domainSpread(); pods <= int(k.maxSkew)*len(claims) {
			c.spreadPerNode, crowded = k, crowded+float64(beyond[c])*roughSize(c.requests)
		}
	}
	return crowded / max(all, 1)
}
