package packer

import "slices"

// relaxation is how far a class's preferences are given up. Each step up to anyCrowding lets about twice as many
// pods share a new Node that would rather be apart.
type relaxation uint8

const (
	anyCrowding relaxation = 6
	// indifferent is the last step, at which the class has no preferences left.
	indifferent relaxation = anyCrowding + 1
)

// maxNodesApart is how many Nodes a plan launches only to keep a class's pods apart. A Node for each of
// a hundred small replicas would cost far more than a preference is worth.
const maxNodesApart = 8

// limitNodesApart lets the pods of a large class share new Nodes, but no more of them than fit on the Node
// that one alone would get. It returns the function that undoes this.
func (m *model) limitNodesApart(batches []*batch) (undo func()) {
	pods := map[*class]int{}
	for _, b := range batches {
		if len(b.class.preferences) > 0 {
			pods[b.class] += b.left
		}
	}
	for _, b := range batches {
		if c := b.class; pods[c] > maxNodesApart {
			c.together = c.requests.times(m.options[b.choice.best].room, (pods[c]+maxNodesApart-1)/maxNodesApart)
		}
	}
	return func() {
		for c := range pods {
			c.together = 0
		}
	}
}

// holds reports whether the plan tries to meet the rule.
func (c *class) holds(k *check) bool { return k.weight == 0 || c.relaxation < indifferent }

// preferredCapacity lowers most to the number of pods of the class that its preferences allow on the draft.
func (c *class) preferredCapacity(most int) int {
	if c.relaxation >= anyCrowding {
		return most
	}
	for i := range c.preferences {
		k := &c.preferences[i]
		if k.counter.topologyKey != nil || k.kind == affinity {
			continue
		}
		// spare is how many more of the counted pods there could be before this one.
		spare := 1<<c.relaxation - 1 - int(k.counter.onDraft)
		if k.kind == spread {
			spare += int(k.maxSkew - k.self)
		}
		if k.self == 1 {
			spare = max(spare, c.together-1-int(k.counter.onDraft))
		}
		if spare < 0 {
			return 0
		}
		if k.self == 1 {
			most = min(most, spare+1)
		}
	}
	return most
}

// provision gives the pods places on Nodes that exist or on new ones, and leaves them there in the model. It
// meets their preferences as far as it can without refusing more pods than it would if they had none.
func (m *model) provision(groups []group) (placed []Placement, claims []Claim, refused []Refusal) {
	// Pods that other pods' preferences count are tied to a zone for their sake, so they are relaxed too.
	if !slices.ContainsFunc(groups, func(g group) bool {
		return g.class.hasPreferences() || len(g.class.topologyKeys) > len(g.class.requiredKeys)
	}) {
		return m.attempt(groups)
	}
	relaxAll := func(to relaxation) {
		for _, g := range groups {
			g.class.relaxation = to
		}
	}
	defer relaxAll(0)
	rollback := m.checkpoint()
	// No preference is to blame for a pod that no new Node would suit.
	hopeless := map[*class]bool{}
	for _, g := range groups {
		hopeless[g.class] = !m.canLaunchFor(g.class)
	}
	placed, claims, refused = m.attempt(groups)
	if !slices.ContainsFunc(refused, func(r Refusal) bool { return !hopeless[m.classOf[r.Pod]] }) {
		return placed, claims, refused
	}
	rollback()
	relaxAll(indifferent)
	_, _, unavoidable := m.attempt(groups)
	relaxAll(0)
	// This ends at the latest when every class is indifferent again.
	for {
		if len(refused) > len(unavoidable) {
			m.relaxFor(refused, unavoidable, groups)
		}
		rollback()
		if placed, claims, refused = m.attempt(groups); len(refused) <= len(unavoidable) {
			return placed, claims, refused
		}
	}
}

// isGoodEnough reports whether a pod of the class should take the Node rather than wait for a new one.
func (m *model) isGoodEnough(c *class, n *node) bool {
	limit, limited := m.maxPenalty[c]
	return !limited || c.relaxation == indifferent || comparePenalties(c.penaltyOn(n), limit) <= 0
}

func (m *model) canLaunchFor(c *class) bool {
	for i := range c.mask.all() {
		if m.options[i].canLaunchFor(c.requests) {
			return true
		}
	}
	return false
}

// relaxFor relaxes by one step the classes that have more pods refused than is unavoidable. If those have nothing
// left to give up, other pods' preferences have used up a limit, and it relaxes all.
func (m *model) relaxFor(refused, unavoidable []Refusal, groups []group) {
	excess := map[*class]int{}
	for _, r := range refused {
		excess[m.classOf[r.Pod]]++
	}
	for _, r := range unavoidable {
		excess[m.classOf[r.Pod]]--
	}
	blamed := map[*class]bool{}
	for c, pods := range excess {
		if pods > 0 && c.relaxation < indifferent {
			blamed[c] = true
		}
	}
	if len(blamed) == 0 {
		for _, g := range groups {
			blamed[g.class] = true
		}
	}
	for c := range blamed {
		c.relaxation = min(c.relaxation+1, indifferent)
		if !c.hasPreferences() {
			c.relaxation = indifferent
		}
	}
}
