package packer

import (
	"cmp"
	"slices"
)

// rehearsal predicts whether moved pods will all find room. Their successors are scheduled before anyone could
// nominate a Node for them, and the scheduler puts each on the emptiest Node and not on the planned one. So
// small pods can break up the room that the plan has for a large one, which would then wait for a new Node.
type rehearsal struct {
	*model
	bins  []*bin
	binOf map[*node]*bin
	// next is where the next search of the bins begins.
	next int
	// guests counts the pods on each bin that the model does not count there.
	guests map[guest]int32
}

type guest struct {
	bin     *bin
	counter *counter
}

// bin is a Node during a rehearsal: one of the view, or else a new one of the option.
type bin struct {
	node   *node
	option int
	// free is its room now, and initial its room before the rehearsal.
	free, initial vector
	// cpu and memory are what is allocatable.
	cpu, memory float64
	// tainted is set for a new Node that gets only the pods that fit on no other.
	tainted bool
}

func newRehearsal(m *model, destinations []*node) *rehearsal {
	h := &rehearsal{model: m, binOf: make(map[*node]*bin, len(destinations)), guests: map[guest]int32{}}
	for _, n := range destinations {
		h.binOf[n] = &bin{node: n, free: slices.Clone(n.free), initial: slices.Clone(n.free)}
		h.bins = append(h.bins, h.binOf[n])
	}
	return h
}

// taintWeight is the weight of the scheduler's score for PreferNoSchedule taints, beside 1 for that of free resources.
const taintWeight = 3

// score is higher for the bin that the scheduler prefers for the pod. By default the scheduler adds a score for the
// free shares of CPU and memory to one for their balance, and that sum depends only on the smaller share.
func (h *rehearsal) score(b *bin, requests vector) float64 {
	var penalty float64
	if b.tainted {
		penalty = taintWeight
	}
	if b.cpu == 0 {
		all := b.node.view.Available
		for pod := range b.node.boundPods() {
			all = all.Add(pod.Requests())
		}
		size := h.setResources(h.newVector(), all)
		b.cpu, b.memory = float64(size[dimCPU]+1), float64(size[dimMemory]+1)
	}
	return min(float64(b.free[dimCPU]-requests[dimCPU])/b.cpu, float64(b.free[dimMemory]-requests[dimMemory])/b.memory) - penalty
}

// place schedules the relocation's pods in unlucky orders, and returns those that find no room, or only
// room that costs them their preferences. If there are none, the pods keep their room for the rest of the rehearsal.
func (h *rehearsal) place(moved relocation) (left []seat) {
	if slices.ContainsFunc(moved.seats, seat.isPicky) {
		left, release := h.placeInOrder(moved, pickyLast)
		if release(); len(left) > 0 {
			return left
		}
	}
	left, release := h.placeInOrder(moved, smallestFirst)
	if len(left) > 0 {
		release()
	}
	return left
}

func smallestFirst(a, b seat) int { return b.class.rank - a.class.rank }

// isPicky reports whether only a few of the Nodes may do for the pod.
func (s seat) isPicky() bool { return len(s.class.hostChecks) > 0 || s.content }

// pickyLast is unlucky for such a pod, however small it is: the others may fill just those Nodes.
func pickyLast(a, b seat) int {
	return cmp.Or(compareBools(a.isPicky(), b.isPicky()), smallestFirst(a, b))
}

// placeInOrder returns the pods that find no room, and a function that gives back the room of the others.
func (h *rehearsal) placeInOrder(moved relocation, order func(a, b seat) int) (left []seat, release func()) {
	var launched []*bin
	for _, i := range moved.options {
		room := h.options[i].room
		launched = append(launched, &bin{option: i, free: slices.Clone(room), cpu: float64(room[dimCPU] + 1), memory: float64(room[dimMemory] + 1)})
	}
	for i, tainted := range moved.tainted {
		launched[i].tainted = tainted
	}
	seats := slices.SortedStableFunc(slices.Values(moved.seats), func(a, b seat) int {
		return cmp.Or(compareBools(b.class.keepsToPlan(), a.class.keepsToPlan()), order(a, b))
	})
	plannedBin := func(s seat) *bin {
		if s.node == nil {
			return launched[s.claim]
		}
		return h.binOf[s.node]
	}
	clear(h.guests)
	for _, s := range seats {
		if s.node == nil {
			h.noteGuest(s.class, plannedBin(s))
		}
	}
	taken := make([]*bin, len(seats))
	for i, s := range seats {
		planned := plannedBin(s)
		if taken[i] = h.emptiest(s, planned, launched, true); taken[i] == nil && s.class.hasPreferences() && !s.content {
			taken[i] = h.emptiest(s, planned, launched, false)
		}
		if taken[i] == nil {
			left = append(left, s)
			continue
		}
		if taken[i].free.add(s.class.requests, -1); taken[i] != planned {
			h.noteGuest(s.class, taken[i])
		}
	}
	return left, func() {
		for i, b := range taken {
			if b != nil {
				b.free.add(seats[i].class.requests, 1)
			}
		}
	}
}

// fitTogether starts the rehearsal over, and reports whether the pods of all the relocations find room at once.
func (h *rehearsal) fitTogether(relocations []relocation) bool {
	for _, b := range h.bins {
		copy(b.free, b.initial)
	}
	var all relocation
	for _, moved := range relocations {
		for _, s := range moved.seats {
			s.claim += len(all.options)
			all.seats = append(all.seats, s)
		}
		all.options, all.tainted = append(all.options, moved.options...), append(all.tainted, moved.tainted...)
	}
	return len(h.place(all)) == 0
}

// keepsToPlan reports whether the class has a rule that the rehearsal cannot follow. Its pods are taken to go where the plan has them.
func (c *class) keepsToPlan() bool { return len(c.placement.ports)+len(c.hostAffinities) > 0 }

func (h *rehearsal) noteGuest(c *class, b *bin) {
	for _, ctr := range c.countedBy {
		if ctr.topologyKey == nil {
			h.guests[guest{b, ctr}]++
		}
	}
}

// suits reports whether a bin other than the planned one is sure to meet the pod's rules and, if choosy is set,
// its preferences. For rules about zones and the like, that is known only of the planned domain.
func (h *rehearsal) suits(s seat, b *bin, choosy bool) bool {
	c, there := s.class, seat{node: b.node, option: b.option}
	// The scheduler weighs a taint above a preference.
	if b.node != nil && !h.mayTake(c, b.node) || b.node == nil && !c.mask.has(b.option) || b.tainted && s.content {
		return false
	}
	fails := func(k check) bool {
		if key := k.counter.topologyKey; key != nil {
			return there.domainIn(key) != s.domainIn(key)
		}
		count := h.guests[guest{b, k.counter}]
		if b.node != nil {
			count += k.counter.onNode[b.node.index]
		}
		return !k.passesOnHost(count)
	}
	if slices.ContainsFunc(c.domainChecks, fails) || slices.ContainsFunc(c.hostChecks, fails) {
		return false
	}
	return !choosy || !slices.ContainsFunc(c.preferences, fails) &&
		(len(c.placement.preferred) == 0 || comparePenalties(h.nodePenalty(c, there), h.nodePenalty(c, s)) <= 0)
}

// nodePenalty is the penalty for the class's preferred node affinity at the seat.
func (h *rehearsal) nodePenalty(c *class, at seat) float64 {
	if at.node != nil {
		return c.placement.penalty(&at.node.host)
	}
	return c.placement.penalty(h.options[at.option].host())
}

// emptiest returns the bin that the scheduler would choose for the pod, or nil. Like the scheduler,
// it compares only some of the Nodes of a large cluster, and other ones each time.
func (h *rehearsal) emptiest(s seat, planned *bin, launched []*bin, choosy bool) (best *bin) {
	requests := s.class.requests
	var highest float64
	scored := 0
	consider := func(b *bin) {
		if !requests.within(b.free) || b != planned && !h.suits(s, b, choosy) {
			return
		}
		if score := h.score(b, requests); best == nil || score > highest {
			best, highest = b, score
		}
		scored++
	}
	if consider(planned); s.class.keepsToPlan() {
		return best
	}
	for i := 0; i < len(h.bins) && scored < maxScoredNodes; i++ {
		consider(h.bins[h.next])
		h.next = (h.next + 1) % len(h.bins)
	}
	for _, b := range launched {
		consider(b)
	}
	return best
}
