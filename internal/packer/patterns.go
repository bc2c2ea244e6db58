package packer

import (
	"cmp"
	"slices"
)

// Prices for resources do not show that some pods fit together well and others badly, which matters most when
// a Node holds only a few. So a large plan that costs well over its pods' value is made again by column generation:
// a linear program chooses among patterns and gives each batch a value, at which better patterns are searched for.
const (
	minNodesToRefine   = 12
	maxBatchesToRefine = 250
	// minWaste is the share above its pods' value that a plan must cost, and minGain what the program must save of it.
	minWaste = 0.03
	minGain  = 0.002
	// A search ends after refineSteps for each Node and batch. A plan may be made again many times, so all its searches
	// share maxRefineSteps, about a second, and each gets at most a quarter of what is left.
	refineSteps    = 500
	maxRefineSteps = 80_000_000
	// A new pattern's pods must be worth minPatternGain more than its price. A pattern is dropped once they are
	// worth maxPatternLoss less.
	minPatternGain = 0.001
	maxPatternLoss = 0.05
	// Each Node costs a disk, an address and API requests that its price does not show. So a second search adds
	// nodeCharge to each, and wins if it pays at most nodeWorth for each that it saves. Both are shares of the price
	// of an average Node.
	nodeCharge = 0.1
	nodeWorth  = 0.03
	// roundUpFrom is the fraction of a Node that is bought as a whole one.
	roundUpFrom = 0.8
)

// patternSearch finds the patterns for some batches, which are its program's rows.
type patternSearch struct {
	*tier
	*covering
	batches []*batch
	rowOf   map[*batch]int
}

// cheaperPatterns returns the program's solution, or nil if it would not beat the price of the Nodes that the tier has
// packed. Pods has each batch's count before that. The program knows neither limits nor affinities on the hostname,
// so it is not tried if a pod was left over or has such an affinity.
func (t *tier) cheaperPatterns(batches []*batch, pods []int, price float64) *solution {
	var value float64
	for i, b := range batches {
		if b.left > 0 || b.follows {
			return nil
		}
		value += b.value * float64(pods[i])
	}
	if len(t.bought) < minNodesToRefine || len(batches) > maxBatchesToRefine || price < value*(1+minWaste) {
		return nil
	}
	s := &patternSearch{tier: t, batches: batches, rowOf: map[*batch]int{}}
	singles := make([]*pattern, len(batches))
	for row, b := range batches {
		b.left, s.rowOf[b] = pods[row], row
		t.draft.add(b, 1)
		singles[row] = s.drafted()
		t.draft.clear()
	}
	s.covering = newCovering(singles, pods)
	for _, node := range t.bought {
		s.patterns = append(s.patterns, s.patternOf(node.option, node.takes))
	}
	for _, single := range singles {
		s.patterns = append(s.patterns, s.alone(single))
	}
	found := s.best(price*(1-minGain), min(len(t.bought)*len(batches)*refineSteps, (maxRefineSteps-t.refined)/4))
	t.refined += s.steps
	for _, b := range batches {
		b.left = 0
	}
	return found
}

// best returns the cheapest solution, or one with fewer Nodes at nearly its price, or nil if both are above the ceiling.
func (s *patternSearch) best(ceiling float64, steps int) *solution {
	s.search(steps)
	cheapest := s.solution()
	if cheapest.price > ceiling {
		return nil
	}
	average := cheapest.price / cheapest.nodes
	s.chargePerNode(nodeCharge * average)
	s.search(s.steps + steps)
	if few := s.solution(); few.price <= min(ceiling, cheapest.price+nodeWorth*average*(cheapest.nodes-few.nodes)) {
		return few
	}
	return cheapest
}

// patternOf has one part for each batch, however many takes it has.
func (s *patternSearch) patternOf(option int, takes []take) *pattern {
	p := &pattern{option: option, price: s.options[option].price}
	for _, x := range takes {
		row := s.rowOf[x.batch]
		if i := slices.IndexFunc(p.parts, func(known part) bool { return known.row == row }); i >= 0 {
			p.parts[i].pods += x.pods
		} else {
			p.parts = append(p.parts, part{row, x.pods})
		}
	}
	return p
}

// drafted returns the draft's pods on the cheapest option that has room for them, whatever the limits leave.
func (s *patternSearch) drafted() *pattern {
	return s.patternOf(s.front[slices.IndexFunc(s.front, s.suitsDraft)], s.draft.takes)
}

// alone returns the cheapest way to run only pods like that of the single. The search may miss it, since it begins each
// Node with the pods of the most value for their size, even if a large pod then no longer fits.
func (s *patternSearch) alone(single *pattern) *pattern {
	best, b := single, s.batches[single.parts[0].row]
	for _, option := range b.pricing.options {
		s.draft.moveTo(option, &s.options[option])
		if pods := s.draft.capacity(b); s.options[option].price*float64(best.parts[0].pods) < best.price*float64(pods) {
			best = s.patternOf(option, []take{{b, pods}})
		}
	}
	return best
}

// search solves the program and adds patterns in turn, until none is found or the steps are spent.
func (s *patternSearch) search(limit int) {
	for round, idle := 0, 0; idle < 2 && s.steps < limit; round++ {
		s.solve(limit)
		s.patterns = slices.DeleteFunc(s.patterns, func(p *pattern) bool { return p.option != surplus && s.gain(p) < -maxPatternLoss*p.price })
		known, byValue := len(s.patterns), round%2 == 1
		for _, option := range s.front {
			s.try(&pattern{option: option}, -1, byValue)
		}
		for _, p := range s.basis {
			for i := 0; i < len(p.parts) && p.option != surplus; i++ {
				s.try(p, i, byValue)
			}
		}
		if idle++; len(s.patterns) > known {
			idle = 0
		}
	}
}

// try takes a pod out of the pattern's part at the index without, fills the Node with others, and keeps the
// result if it gains.
func (s *patternSearch) try(p *pattern, without int, byValue bool) {
	defer s.draft.clear()
	s.draft.moveTo(p.option, &s.options[p.option])
	var worth float64
	add := func(row, pods int) {
		s.draft.add(s.batches[row], pods)
		worth += s.values[row] * float64(pods)
	}
	skip := -1
	for i, x := range p.parts {
		if i == without {
			skip, x.pods = x.row, x.pods-1
		}
		if x.pods > 0 {
			add(x.row, x.pods)
		}
	}
	for {
		row, pods := s.bestAddition(skip, byValue)
		if pods == 0 {
			break
		}
		add(row, max(pods/2, 1))
		skip = -1
	}
	if worth > (s.options[p.option].price+s.perNode)*(1+minPatternGain) {
		s.patterns = append(s.patterns, s.drafted())
	}
}

// bestAddition returns the row whose pods are the best use of the draft's free room, and how many fit. With byValue
// that is the one whose pods alone would fill it with the most value, and otherwise the one with the most value for its size.
func (s *patternSearch) bestAddition(skip int, byValue bool) (best, pods int) {
	free, highest := s.draft.free, 0.0
	s.steps += len(s.batches) / 4
	for row, b := range s.batches {
		if row == skip || s.values[row] <= 0 || !b.class.requests.within(free) {
			continue
		}
		s.steps += 2
		var sum, largest float64
		for d, amount := range b.class.requests {
			if amount > 0 {
				share := float64(amount) / float64(free[d])
				sum, largest = sum+share, max(largest, share)
			}
		}
		score := s.values[row] / sum
		if byValue {
			score = s.values[row] * float64(int(1/largest))
		}
		if score > highest {
			if fit := s.draft.capacity(b); fit > 0 {
				best, pods, highest = row, fit, score
			}
		}
	}
	return best, pods
}

// buyPatterns launches the whole Nodes of a solution for the batches, as far as there are pods for them and the limits
// allow. If the solution has only fractions of Nodes, it launches the largest of those.
func (t *tier) buyPatterns(s *solution, batches []*batch) (claims []Claim) {
	slices.SortStableFunc(s.orders, func(a, b order) int { return cmp.Compare(b.nodes, a.nodes) })
	s.orders[0].nodes = max(s.orders[0].nodes, 1)
	for _, o := range s.orders {
		for range int(o.nodes + 1 - roundUpFrom) {
			if !t.options[o.option].launchable() || slices.ContainsFunc(o.parts, func(x part) bool { return batches[x.row].left < x.pods }) {
				break
			}
			for _, x := range o.parts {
				t.draft.add(batches[x.row], x.pods)
			}
			claims = append(claims, t.commit(o.option))
		}
	}
	return claims
}
