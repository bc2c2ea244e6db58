package packer

import (
	"cmp"
	"slices"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
)

const (
	// maxMerged is how many Nodes one command replaces at most. They all wait for the slowest new Node, and
	// a change to any of them backs the command out.
	maxMerged = 8
	// maxOverlappingSets is the number of candidates up to which each starts a set to merge. With more, only
	// every maxMerged-th does.
	maxOverlappingSets = 64
	// maxPaddings is how often a command's new Nodes are enlarged for pods that the scheduler might leave over.
	maxPaddings = 6
	// leftoverShare is how much of a Node's price its pods that fit nowhere else may be worth, for it to be planned among
	// the plain removals. Otherwise one such pod would keep a large Node until smaller ones had used up all the room.
	leftoverShare = 0.1
)

// repacker plans the removal of underused Nodes. It first plans the end state, as if there were no budgets,
// and so learns which Nodes stay. Then it makes commands for as many steps as the budgets allow, and these
// move pods only to Nodes that stay. That way a pod is moved once, and not from one candidate to the next.
type repacker struct {
	*consolidation
	// underused are the candidates, those that are best removed first.
	underused []*Candidate
	// open has the Nodes that pods may be moved to, those that are surest to stay first. Destinations are
	// the indexes of those that the current stage of the plan uses.
	open         []*node
	destinations []int
	// arrivals has the pods that the end state has so far moved to each Node.
	arrivals map[*node][]seat

	prices *movePrices
}

// step is one part of the end state.
type step struct {
	nodes []*Candidate
	// yield is what it saves for each pod that it evicts.
	yield float64
	// arrivals are the pods of other steps that this one's new Nodes need room for.
	arrivals []seat
	// held is set if some of its pods go to the new Node of another step, and early if some go to a Node that is starting.
	held, early bool
}

func newStep(nodes []*Candidate, moved relocation) step {
	pods := 0
	for _, c := range nodes {
		pods += len(c.Pods)
	}
	return step{nodes: nodes, yield: (priceOf(nodes) - totalPrice(moved.claims)) / float64(max(pods, 1))}
}

func newRepacker(p *consolidation, candidates []*Candidate) *repacker {
	r := &repacker{consolidation: p}
	isCandidate := map[*node]bool{}
	for _, c := range candidates {
		n := p.byName[c.Node]
		switch {
		case n == nil || n.gone || n.received > 0:
			continue
		case c.Reason == cluster.DisruptionUnderused:
			r.underused = append(r.underused, c)
		case c.Reason == cluster.DisruptionEmpty:
			p.result.Later = append(p.result.Later, c.Node)
		}
		isCandidate[n] = true
	}
	if len(r.underused) == 0 {
		return r
	}
	r.prices = newMovePrices(p, r.underused)
	r.sortForRemoval(r.underused)
	r.open = slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool { return isCandidate[n] })
	for _, c := range slices.Backward(r.underused) {
		r.open = append(r.open, p.byName[c.Node])
	}
	r.open = slices.DeleteFunc(r.open, func(n *node) bool { return n.gone || n.view.Closed || n.view.Outdated || n.view.Transient })
	return r
}

func indexesOf(nodes []*node) []int {
	indexes := make([]int, len(nodes))
	for i, n := range nodes {
		indexes[i] = n.index
	}
	return indexes
}

// worthOn is about the least that new Nodes would cost for the candidate's pods and arrivals.
func (r *repacker) worthOn(c *Candidate) (sum float64) {
	for _, g := range r.groupOf[c] {
		sum += r.prices.worth[g.class] * float64(len(g.pods))
	}
	for _, s := range r.arrivals[r.byName[c.Node]] {
		sum += r.prices.worth[s.class]
	}
	return sum
}

func (r *repacker) run() {
	if len(r.underused) == 0 {
		return
	}
	// Merging Nodes moves many pods for what it saves, so it waits until no single Node can go.
	single := r.planEndState(1, true)
	if r.carryOut(single) {
		return
	}
	// Some steps count on a new Node that another step launches. If that step then proves impossible,
	// they would wait for ever, so the plan is made again without such steps.
	for _, chained := range [...]bool{true, false} {
		steps := r.planEndState(maxMerged, chained)
		if len(single)+len(steps) == 0 || r.carryOut(steps) {
			return
		}
		if !slices.ContainsFunc(steps, func(s step) bool { return s.held }) {
			break
		}
	}
	r.carryOut(r.planDownsizing())
}

// planDownsizing is for when no step towards the end state can start. It returns a step for each Node that cheaper ones
// can replace by themselves, which leaves the scheduler the fewest ways to go wrong.
func (r *repacker) planDownsizing() (steps []step) {
	r.destinations, r.arrivals = nil, nil
	for _, c := range r.underused {
		nodes := []*Candidate{c}
		if r.worthOn(c) > r.prices.ceiling(nodes) {
			continue
		}
		rollback := r.checkpoint()
		if moved, ok := r.relocate(nodes, nil, anyWorth); ok {
			steps = append(steps, newStep(nodes, moved))
		}
		rollback()
	}
	return steps
}

// planEndState returns the steps, and leaves the model unchanged. A step has up to maxNodes. Only if chained is set
// may the pods of one step go to the new Node of another.
func (r *repacker) planEndState(maxNodes int, chained bool) (steps []step) {
	defer r.checkpoint()()
	r.skipStarting, r.destinations, r.arrivals = false, indexesOf(r.open), map[*node][]seat{}
	accept := func(nodes []*Candidate, moved relocation) {
		s := newStep(nodes, moved)
		for _, c := range nodes {
			s.arrivals = append(s.arrivals, r.arrivals[r.byName[c.Node]]...)
			delete(r.arrivals, r.byName[c.Node])
		}
		for _, to := range moved.seats {
			if to.node != nil {
				r.arrivals[to.node] = append(r.arrivals[to.node], to)
			}
		}
		// An arrival that has found yet another Node needs no room on the new ones.
		s.arrivals = slices.DeleteFunc(s.arrivals, func(arrival seat) bool { return !moved.isOnNewNode(arrival.pod) })
		steps = append(steps, s)
	}
	var rest []*Candidate
	for _, c := range r.underused {
		leftover := leftoverShare * c.Price
		if len(r.arrivals[r.byName[c.Node]]) > 0 {
			leftover = 0
		}
		if moved, ok := r.relocate([]*Candidate{c}, nil, leftover); ok {
			accept([]*Candidate{c}, moved)
		} else {
			rest = append(rest, c)
		}
	}
	r.sortForReplacement(rest)
	for i := range rest {
		most := 1
		if len(rest) <= maxOverlappingSets || i%maxMerged == 0 {
			most = maxNodes
		}
		if set := r.bestSet(rest[i:], most, chained); set != nil {
			moved, _ := r.relocate(set, nil, anyWorth)
			accept(set, moved)
		}
	}
	held, early := map[*node]bool{}, map[*node]bool{}
	for _, s := range steps {
		for _, arrival := range s.arrivals {
			held[arrival.from] = true
		}
	}
	for n, arrivals := range r.arrivals {
		for _, arrival := range arrivals {
			early[arrival.from] = early[arrival.from] || n.view.Starting
		}
	}
	for i, s := range steps {
		for _, c := range s.nodes {
			n := r.byName[c.Node]
			steps[i].held, steps[i].early = steps[i].held || held[n], steps[i].early || early[n]
		}
	}
	return steps
}

// bestSet returns the first candidate, with those of the next that are best replaced together with it, or nil if no
// replacement pays. The set fits into the budget.
func (r *repacker) bestSet(candidates []*Candidate, most int, chained bool) (best []*Candidate) {
	first := candidates[0]
	if r.byName[first.Node].gone {
		return nil
	}
	set := []*Candidate{first}
	for _, next := range candidates[1:min(len(candidates), 2*most)] {
		n := r.byName[next.Node]
		if len(set) < min(most, r.budgets[first.Pool][first.Reason]-next.Withheld) && next.Pool == first.Pool && !n.gone {
			set = append(set, next)
		}
	}
	var highest, worth float64
	for i, c := range set {
		if !chained && len(r.arrivals[r.byName[c.Node]]) > 0 {
			break
		}
		worth += r.worthOn(c)
		nodes := set[:i+1]
		// Only some sizes are tried, and none whose pods are worth more than new Nodes may cost.
		if size := len(nodes); size&(size-1) != 0 && size < len(set) || worth > r.prices.ceiling(nodes)-highest {
			continue
		}
		rollback := r.checkpoint()
		moved, ok := r.relocate(nodes, nil, anyWorth)
		rollback()
		if gain := r.prices.ceiling(nodes) - totalPrice(moved.claims); ok && (best == nil || gain > highest) {
			best, highest = nodes, gain
		}
	}
	return best
}

// carryOut commits the steps that can start now, the highest yield first, and notes the Nodes of the others. It
// reports whether any step has started, or only waits for something that will come.
func (r *repacker) carryOut(steps []step) (underWay bool) {
	if len(steps) == 0 {
		return false
	}
	leaving := map[*node]bool{}
	for _, s := range steps {
		for _, c := range s.nodes {
			leaving[r.byName[c.Node]] = true
		}
	}
	staying := slices.DeleteFunc(slices.Clone(r.open), func(n *node) bool { return leaving[n] || n.view.Starting })
	r.skipStarting, r.destinations, r.arrivals = true, indexesOf(staying), nil
	scheduler := newRehearsal(r.model, staying)
	var started []relocation
	slices.SortStableFunc(steps, func(a, b step) int {
		return cmp.Or(b.nodes[0].Priority-a.nodes[0].Priority, cmp.Compare(b.yield, a.yield))
	})
	for _, s := range steps {
		switch {
		case s.held:
		case s.early || !r.available(s.nodes...) || slices.ContainsFunc(s.nodes, func(c *Candidate) bool { return c.Unsettled }):
			underWay = true
		default:
			moved, ok := r.start(s, scheduler)
			if !ok {
				moved, ok = r.startOnNewNodes(s.nodes, scheduler)
			}
			if ok {
				underWay, started = true, append(started, moved)
			}
		}
	}
	// Each command's pods have been rehearsed after those of the earlier ones, but the drains run at the same time.
	// A command that is dropped here is planned again once the others have shown how much room is left.
	count := len(started)
	for count > 1 && !scheduler.fitTogether(started[:count]) {
		count = count * 2 / 3
	}
	r.result.Commands = r.result.Commands[:len(r.result.Commands)-len(started)+count]
	for _, command := range r.result.Commands {
		for _, c := range command.Nodes {
			delete(leaving, r.byName[c.Node])
		}
	}
	for _, c := range r.underused {
		if underWay && leaving[r.byName[c.Node]] {
			r.result.Later = append(r.result.Later, c.Node)
		}
	}
	return underWay
}

// start commits the step, if it pays and if the pods would find room wherever the scheduler puts the first of them.
// For pods that might not, the new Nodes get spare room.
func (r *repacker) start(s step, scheduler *rehearsal) (relocation, bool) {
	// A pod with rules about zones cannot be counted both where it is and where it will be.
	spare := slices.DeleteFunc(s.arrivals, func(arrival seat) bool { return len(arrival.class.topologyKeys) > 0 })
	for range maxPaddings + 1 {
		rollback := r.checkpoint()
		moved, ok := r.relocate(s.nodes, spare, anyWorth)
		if !ok {
			break
		}
		gapsFirst := moved.fillsGapsFirst()
		moved.tainted = slices.Repeat([]bool{gapsFirst}, len(moved.claims))
		left := scheduler.place(moved)
		if len(left) == 0 {
			command := Command{Nodes: s.nodes, Claims: moved.claims, GapsFirst: gapsFirst}
			for _, to := range moved.seats {
				if to.node != nil {
					command.Moves = append(command.Moves, Placement{Pod: to.pod, Node: to.node.view.Name})
				}
			}
			r.commit(command)
			return moved, true
		}
		rollback()
		for _, pod := range left {
			spare = append(spare, seat{pod: pod.pod, class: pod.class.withoutRelations()})
		}
	}
	return relocation{}, false
}

// startOnNewNodes is start with a plan that counts on no gap in the Nodes that stay. That saves less, but the scheduler
// often cannot be trusted to fill gaps, and a half-empty Node would then stay for ever.
func (r *repacker) startOnNewNodes(nodes []*Candidate, scheduler *rehearsal) (relocation, bool) {
	destinations := r.destinations
	defer func() { r.destinations = destinations }()
	r.destinations = nil
	return r.start(step{nodes: nodes}, scheduler)
}

// withoutRelations returns a class of the same size that no rule about other pods applies to. It stands for spare
// room, which would otherwise count as one more replica, and might get a Node of its own.
func (c *class) withoutRelations() *class {
	if len(c.countedBy)+len(c.domainChecks)+len(c.hostChecks)+len(c.preferences) == 0 {
		return c
	}
	return &class{rank: c.rank, first: c.first, requests: c.requests, placement: c.placement, servingPools: c.servingPools, mask: c.mask}
}
