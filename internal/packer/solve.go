package packer

import (
	"cmp"
	"slices"
)

// maxPartialRounds is how often a plan is made again without only the pods that failed. After that it
// leaves out their whole classes, so that it ends quickly.
const maxPartialRounds = 16

// Solve gives each pod a place on a Node of the view or on a new one, at as low a price as it
// finds, or says why there is none.
func Solve(view *View, pods []*Pod) Plan { return new(Solver).Solve(view, pods) }

func (m *model) solve(pods []*Pod) Plan {
	reserved, groups := m.placeReserved(m.groups(pods))
	planRest := func() Plan {
		defer m.checkpoint()()
		placed, claims, refused := m.provision(groups)
		m.allowDearerFallbacks(claims)
		m.sortBySmallestPods(claims)
		return Plan{Placed: slices.Concat(reserved, placed), Claims: claims, Refused: refused}
	}
	plan := planRest()
	if crowded := m.limitSpreadPerNode(plan.Claims); crowded > 0 {
		apart := planRest()
		if len(apart.Refused) <= len(plan.Refused) && totalPrice(apart.Claims) <= totalPrice(plan.Claims)*(1+crowded*strayCost) {
			return apart
		}
	}
	return plan
}

// sortBySmallestPods gives the order of launching. The scheduler puts pods whose Node has yet to open into any gap,
// where they may take another pod's room. The smallest fit the most gaps, so they should wait the least.
func (m *model) sortBySmallestPods(claims []Claim) {
	meanSize := func(claim Claim) (mean float64) {
		for _, pod := range claim.Pods {
			mean += roughSize(m.classOf[pod].requests) / float64(len(claim.Pods))
		}
		return mean
	}
	slices.SortStableFunc(claims, func(a, b Claim) int { return cmp.Compare(meanSize(a), meanSize(b)) })
}

// attempt plans for the groups, with their preferences as they are relaxed now.
func (m *model) attempt(groups []group) ([]Placement, []Claim, []Refusal) {
	groups = slices.Clone(groups)
	var dropped []Refusal
	for round := 0; ; round++ {
		rollback := m.checkpoint()
		placed, batches, stuck := m.assign(groups)
		undoLimit := m.limitNodesApart(batches)
		claims := m.launch(batches)
		for m.settleForLess(batches) {
			claims = append(claims, m.launch(batches)...)
		}
		undoLimit()
		// A pod that was counted in a domain and then got no Node may have satisfied another pod's affinity
		// or spread. So the plan is made again without it.
		failed := map[*class]int{}
		for _, b := range batches {
			if b.left > 0 && len(b.class.pinnedKeys()) > 0 {
				failed[b.class] += b.left
			} else if b.left > 0 {
				stuck = append(stuck, group{b.class, b.pods[len(b.pods)-b.left:]})
			}
		}
		if len(failed) == 0 {
			for _, g := range stuck {
				dropped = append(dropped, refuse(g.pods, m.explain(g.class, g.class.mask))...)
			}
			return placed, claims, dropped
		}
		for i, g := range groups {
			if count := failed[g.class]; count > 0 {
				keep := len(g.pods) - count
				if round >= maxPartialRounds {
					keep = 0
				}
				b := batches[slices.IndexFunc(batches, func(b *batch) bool { return b.class == g.class && b.left > 0 })]
				dropped = append(dropped, refuse(g.pods[keep:], m.explain(g.class, b.mask))...)
				groups[i].pods = g.pods[:keep]
			}
		}
		rollback()
	}
}

func refuse(pods []*Pod, why string) []Refusal {
	refusals := make([]Refusal, len(pods))
	for i, p := range pods {
		refusals[i] = Refusal{p, why}
	}
	return refusals
}

// assign gives each pod a Node that exists, or else the domains of its new Node. A pod that an affinity or
// a spread blocks may fit once others are placed, so it is tried again as long as any pod is placed.
func (m *model) assign(groups []group) (placed []Placement, batches []*batch, stuck []group) {
	for moved := true; moved && len(groups) > 0; groups = stuck {
		moved, stuck = false, nil
		for _, g := range groups {
			c, cursor := g.class, 0
			var choices []*choice
			for ; len(g.pods) > 0; g.pods, moved = g.pods[1:], true {
				if n := m.firstFit(c, &cursor); n != nil && m.isGoodEnough(c, n) {
					m.put(c, n)
					placed = append(placed, Placement{Pod: g.pods[0], Node: n.view.Name})
					continue
				}
				if choices == nil {
					choices = m.choicesFor(c)
				}
				best := m.bestChoice(c, choices)
				if best == nil {
					stuck = append(stuck, g)
					break
				}
				if best.batch == nil {
					best.batch = &batch{class: c, mask: m.maskAt(c, best), choice: best}
					batches = append(batches, best.batch)
				}
				best.batch.pods = append(best.batch.pods, g.pods[0])
				best.batch.left++
				m.countInDomains(c, best.site)
			}
		}
	}
	return placed, batches, stuck
}

// countInDomains counts a pod in the domains of the site.
func (m *model) countInDomains(c *class, s *site) {
	if len(c.topologyKeys) == 0 {
		return
	}
	m.change(func(sign int) {
		s.assignedCPU += int64(sign) * c.requests[dimCPU]
		for _, ctr := range c.countedBy {
			if ctr.topologyKey != nil {
				ctr.addIn(s.domains[ctr.topologyKey.id], int32(sign))
			}
		}
	})
}
