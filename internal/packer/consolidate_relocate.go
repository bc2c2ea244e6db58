package packer

import (
	"math"
	"slices"
)

// seat is the place of one pod: a Node of the view, or else a new one.
type seat struct {
	pod   *Pod
	class *class
	// from is the Node that the pod runs on.
	from, node *node
	// claim is the index of the new Node in its relocation, and option is what it is launched from.
	claim, option int
	// content is set for a pod that has preferences, all of which were met before the move.
	content bool
}

func (s seat) domainIn(key *topologyKey) int32 {
	if s.node != nil {
		return key.ofNode[s.node.index]
	}
	return key.ofOption[s.option]
}

// relocation is a plan for the pods of some Nodes.
type relocation struct {
	seats  []seat
	claims []Claim
	// options has the index of each claim's offering.
	options []int
	// tainted says of each claim whether it is to be filled last. It is set only for a rehearsal.
	tainted []bool
}

func (m relocation) isOnNewNode(pod *Pod) bool {
	return slices.ContainsFunc(m.seats, func(s seat) bool { return s.pod == pod && s.node == nil })
}

// fillsGapsFirst is [Command.GapsFirst]. The taint would outweigh the preferences of a pod that needs a new Node to meet them.
func (m relocation) fillsGapsFirst() bool {
	return len(m.claims) > 0 && slices.ContainsFunc(m.seats, func(s seat) bool { return s.node != nil }) &&
		!slices.ContainsFunc(m.seats, func(s seat) bool { return s.node == nil && s.class.hasPreferences() })
}

// anyWorth lets [repacker.relocate] launch Nodes for any of the pods.
const anyWorth = math.MaxFloat64

// relocate removes the Nodes from the model, and gives their pods and arrivals other places: on the destinations,
// or else on new Nodes, for pods that are worth up to maxWorth. Those also get room for the spare pods. It changes
// nothing and returns false if a pod has no place, if a preference suffers, or if the saving is not worth the moves.
func (r *repacker) relocate(nodes []*Candidate, spare []seat, maxWorth float64) (moved relocation, ok bool) {
	mayLaunch := maxWorth > 0
	if maxWorth = min(maxWorth, r.prices.ceiling(nodes)); maxWorth < 0 {
		return moved, false
	}
	rollback := r.checkpoint()
	defer func() {
		if !ok {
			rollback()
		}
	}()
	before := r.seatsOn(nodes)
	preferences := r.notePreferences(before)
	r.vacate(nodes)
	var rest []seat
	cursor := 0
	for i, s := range before {
		if i > 0 && s.class != before[i-1].class {
			cursor = 0
		}
		s.content = s.class.hasPreferences() && preferences.worst[s.class] == 0
		switch s.node = r.destinationFor(s.class, &cursor, preferences.worst[s.class]); {
		case s.node != nil:
			r.put(s.class, s.node)
			moved.seats = append(moved.seats, s)
		case !mayLaunch || r.prices.worth[s.class] > maxWorth:
			return relocation{}, false
		default:
			rest, maxWorth = append(rest, s), maxWorth-r.prices.worth[s.class]
		}
	}
	if len(rest)+len(spare) > 0 && !r.launchFor(&moved, rest, spare) || !r.launchForFloor(&moved, nodes, mayLaunch) {
		return relocation{}, false
	}
	if r.allowDearerFallbacks(moved.claims); !r.pays(nodes, &moved) || !r.keepsPreferences(preferences, moved.seats) {
		return relocation{}, false
	}
	r.addNeighbours(moved.seats)
	return moved, true
}

// seatsOn returns the Nodes' pods and arrivals, in the order of packing.
func (r *repacker) seatsOn(nodes []*Candidate) (seats []seat) {
	for _, c := range nodes {
		n := r.byName[c.Node]
		seats = slices.Grow(seats, len(c.Pods))
		for _, g := range r.groupOf[c] {
			for _, pod := range g.pods {
				seats = append(seats, seat{pod: pod, class: g.class, from: n, node: n})
			}
		}
		seats = append(seats, r.arrivals[n]...)
	}
	sortByClass(seats)
	return seats
}

func sortByClass(seats []seat) {
	slices.SortStableFunc(seats, func(a, b seat) int { return a.class.rank - b.class.rank })
}

// vacate takes the Nodes out of the model, with their pods and arrivals.
func (r *repacker) vacate(nodes []*Candidate) {
	for _, c := range nodes {
		n := r.byName[c.Node]
		r.remove(n)
		if arrivals := r.arrivals[n]; len(arrivals) > 0 {
			r.change(func(sign int) {
				for _, s := range arrivals {
					r.count(s, int32(-sign))
				}
			})
		}
	}
}

// destinationFor returns the first destination that takes a pod of the class with the lowest penalty, if that is
// at most the limit. Cursor starts at zero for each run of the class's pods, and moves past the Nodes that are full.
func (r *repacker) destinationFor(c *class, cursor *int, limit float64) (best *node) {
	cpu, memory, stride := c.requests[dimCPU], c.requests[dimMemory], len(c.requests)
	lowest, scored := limit, 0
	for i := *cursor; i < len(r.destinations) && scored < maxScoredNodes; i++ {
		// As in firstFit, the flat table rejects most Nodes.
		index := r.destinations[i]
		n := r.nodes[index]
		if r.free[index*stride+dimCPU] < cpu || r.free[index*stride+dimMemory] < memory || n.gone {
			if i == *cursor {
				*cursor++
			}
			continue
		}
		if !c.domainAllows(n) || !r.mayTake(c, n) || !r.hasRoom(c, n) {
			continue
		}
		penalty := c.penaltyOn(n)
		if penalty == 0 {
			return n
		}
		if order := comparePenalties(penalty, lowest); order < 0 || order == 0 && best == nil {
			best, lowest = n, penalty
		}
		if best != nil {
			scored++
		}
	}
	return best
}

// launchFor adds new Nodes for the pods to the relocation, with room for the spare ones too. It reports whether all fit.
func (r *repacker) launchFor(moved *relocation, pods, spare []seat) bool {
	seatOf := make(map[*Pod]seat, len(pods))
	for _, s := range pods {
		seatOf[s.pod] = s
	}
	for _, s := range spare {
		standIn := *s.pod // The pod itself may have a place already.
		pods = append(pods, seat{pod: &standIn, class: s.class})
	}
	sortByClass(pods)
	var groups []group
	for i, s := range pods {
		if i == 0 || s.class != pods[i-1].class {
			groups = append(groups, group{class: s.class})
		}
		groups[len(groups)-1].pods = append(groups[len(groups)-1].pods, s.pod)
	}
	// The destinations have been tried, and no other Node may take the pods, so assign is shown none.
	nodes := r.nodes
	r.nodes = nil
	_, batches, stuck := r.assign(groups)
	r.nodes = nodes
	if len(stuck) > 0 {
		return false
	}
	moved.claims = r.launch(batches)
	for i := range moved.claims {
		claim := &moved.claims[i]
		moved.options = append(moved.options, r.optionOf(claim))
		claim.Pods = slices.DeleteFunc(claim.Pods, func(pod *Pod) bool { return seatOf[pod].pod == nil })
		for _, pod := range claim.Pods {
			s := seatOf[pod]
			s.claim, s.option = i, moved.options[i]
			moved.seats = append(moved.seats, s)
		}
	}
	return !slices.ContainsFunc(batches, func(b *batch) bool { return b.left > 0 })
}

// launchForFloor adds the new Nodes that the pool's floor needs in place of these, and reports whether it is kept.
func (r *repacker) launchForFloor(moved *relocation, nodes []*Candidate, mayLaunch bool) bool {
	claims, shortfall := r.keepFloor(nodes, moved.claims)
	for i := len(moved.claims); i < len(claims); i++ {
		moved.options = append(moved.options, r.optionOf(&claims[i]))
	}
	moved.claims = claims
	return shortfall == nil && (mayLaunch || len(claims) == 0)
}

// optionOf returns the index of the claim's offering.
func (m *model) optionOf(claim *Claim) int {
	ofType := m.poolNamed(claim.Pool).byType[claim.Offering.InstanceType]
	return ofType[slices.IndexFunc(ofType, func(i int) bool { return m.options[i].offering.Key == claim.Offering.Key })]
}

// count adds a pod at its seat to the counters of its class, or with -1 takes it out. The change cannot be rolled back.
func (m *model) count(s seat, amount int32) {
	for _, ctr := range s.class.countedBy {
		switch {
		case s.node != nil:
			ctr.addOn(s.node, amount)
		case ctr.topologyKey != nil:
			ctr.addIn(ctr.topologyKey.ofOption[s.option], amount)
		default:
			ctr.total += amount
		}
	}
}
