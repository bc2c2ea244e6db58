package packer

import (
	"cmp"
	"slices"
	"strings"
)

// class is a set of pods that nothing in the model tells apart.
type class struct {
	// rank is its place in the order of packing.
	rank         int
	first        *Pod
	requests     vector
	placement    *placement
	servingPools *servingPools
	mask         *mask
	// whyUnsuited is set if an earlier plan has found that no option suits it. The model may then lack its pools' options.
	whyUnsuited string
	// avoidedDaemons cannot share a Node with it, because of its anti-affinity or theirs.
	avoidedDaemons []*daemon

	// domainChecks are its required rules on topology keys such as the zone, and hostChecks those on the hostname.
	domainChecks, hostChecks []check
	// preferences are its preferred rules about other pods, and the preferred anti-affinity of others to it.
	preferences []check
	// relaxation is zero, except while a plan is made again for pods that were refused.
	relaxation relaxation
	// together is how many of its pods may share a new Node, although they would rather not. See maxNodesApart.
	together int
	// spreadPerNode, unless it is nil, is a spread over zones of whose pods a new Node takes at most maxSkew.
	spreadPerNode *check
	// countedBy has the counters that count its pods. A new Node for it needs a fixed domain for each of
	// topologyKeys, or for each of requiredKeys once it is indifferent.
	countedBy                  []*counter
	topologyKeys, requiredKeys []*topologyKey

	// depth is the length of the longest chain of affinities that starts at it.
	depth int
	// hostAffinities are its affinities on the hostname, required and preferred.
	hostAffinities []check
	followers      []follower

	// nodesWithRoom has the Nodes that had room for it before any change, and are not known to refuse it.
	// It is computed lazily, 64 Nodes at a time.
	nodesWithRoom bitset
}

// servingPools says, by pool index, whether the pool's selectors pick a pod. Equal ones are the same pointer.
type servingPools struct{ served []bool }

// mask is a set of options. Equal ones are the same pointer.
type mask struct {
	id int
	bitset
}

func (m *model) maskOf(options bitset) *mask {
	m.key.reset()
	for _, word := range options {
		m.key.number(int64(word))
	}
	return intern(m.masks, m.key, func() *mask { return &mask{len(m.masks), options} })
}

// kind is what the pods of a class have in common, beside their requests.
type kind struct {
	placement    *placement
	relations    *relations
	matches      *matches
	servingPools *servingPools
}

func (m *model) classify(pods []*Pod) {
	// Every selector must be known before the first pod is matched.
	kinds := make([]kind, len(pods))
	for i, p := range pods {
		kinds[i].placement = m.placementOf(p)
		kinds[i].relations = m.relationsOf(p.Object, kinds[i].placement)
	}
	var classes []*class
	byKind := map[kind]map[string]*class{}
	servingPoolsOf, requests := m.servingPoolsLookup(), m.newVector()
	for i, p := range pods {
		k, who := kinds[i], identityOf(p.Info)
		k.matches, k.servingPools = m.selectors.find(who), servingPoolsOf(who)
		m.setVolumes(m.setResources(requests, p.Info.Requests()), p.Volumes, 0)
		m.key.reset()
		for _, amount := range requests {
			m.key.number(amount)
		}
		if byKind[k] == nil {
			byKind[k] = map[string]*class{}
		}
		c := intern(byKind[k], m.key, func() *class {
			classes = append(classes, m.newClass(k, p, slices.Clone(requests)))
			return classes[len(classes)-1]
		})
		if comparePods(p, c.first) < 0 {
			c.first = p
		}
		m.classOf[p] = c
	}
	// Pods with an affinity come after those that they want to be near. Otherwise the largest come
	// first, since they are the hardest to place.
	slices.SortFunc(classes, func(a, b *class) int {
		if order := cmp.Compare(roughSize(b.requests), roughSize(a.requests)); order != 0 {
			return order
		}
		return comparePods(a.first, b.first)
	})
	if linkChains(classes) {
		slices.SortStableFunc(classes, func(a, b *class) int { return a.depth - b.depth })
	}
	masks := map[kind]*mask{}
	for rank, c := range classes {
		c.rank = rank
		plain := kind{placement: c.placement, servingPools: c.servingPools}
		if c.mask = masks[plain]; c.mask == nil || len(c.avoidedDaemons) > 0 {
			c.mask = m.optionsFor(c)
		}
		if len(c.avoidedDaemons) == 0 {
			masks[plain] = c.mask
		}
		if slices.ContainsFunc(m.pools, (*pool).hasFailures) {
			c.mask = m.maskOf(m.leastFailed(c.mask.bitset, c.requests, c.domainChecks))
		}
		m.finishTopology(c)
	}
}

func comparePods(a, b *Pod) int {
	if a.Object.Namespace != b.Object.Namespace {
		return strings.Compare(a.Object.Namespace, b.Object.Namespace)
	}
	return strings.Compare(a.Object.Name, b.Object.Name)
}

func (m *model) servingPoolsLookup() func(identity) *servingPools {
	known, sets := map[identity]*servingPools{}, map[string]*servingPools{}
	return func(who identity) *servingPools {
		if a, ok := known[who]; ok {
			return a
		}
		served := make([]bool, len(m.pools))
		m.key.reset()
		for i, p := range m.pools {
			served[i] = (p.Pods == nil || p.Pods.Matches(who.labels)) &&
				(p.Namespaces == nil || p.Namespaces.Matches(m.view.Namespaces[who.namespace]))
			if served[i] {
				m.key.number(int64(i))
			}
		}
		known[who] = intern(sets, m.key, func() *servingPools { return &servingPools{served} })
		return known[who]
	}
}

func (m *model) newClass(k kind, first *Pod, requests vector) *class {
	c := &class{first: first, requests: requests, placement: k.placement, servingPools: k.servingPools}
	own := cmp.Or(k.relations, &relations{})
	checks := slices.Clone(own.checks)
	c.countedBy = slices.Clone(own.inverseCounters)
	for _, s := range k.matches.selectors {
		c.countedBy = append(c.countedBy, s.counters...)
		for _, inverse := range s.inverseCounters {
			checks = append(checks, check{kind: inverseAntiAffinity, counter: inverse, weight: float64(inverse.weight)})
		}
	}
	for _, rule := range checks {
		rule.counter.checked = true
		if slices.Contains(c.countedBy, rule.counter) {
			rule.self = 1
		}
		if rule.weight > 0 {
			c.preferences = append(c.preferences, rule)
			continue
		}
		rule.counter.required = true
		if rule.counter.topologyKey != nil {
			c.domainChecks = append(c.domainChecks, rule)
		} else {
			c.hostChecks = append(c.hostChecks, rule)
		}
	}
	normalizeWeights(c.preferences)
	for _, d := range m.daemons {
		if !d.anonymous && slices.ContainsFunc(own.avoided, func(s *selector) bool { return m.selectors.picks(s, d.identity) }) ||
			slices.ContainsFunc(d.avoided, func(s *selector) bool { return slices.Contains(k.matches.selectors, s) }) {
			c.avoidedDaemons = append(c.avoidedDaemons, d)
		}
	}
	return c
}

// conflictingDaemon returns a daemon on the host that the class cannot be with, or nil.
func (c *class) conflictingDaemon(h *host) *daemon {
	for _, d := range c.avoidedDaemons {
		if slices.Contains(h.daemons, d) {
			return d
		}
	}
	return nil
}

func (m *model) optionsFor(c *class) *mask {
	options := newBitset(len(m.options))
	for i, v := range m.optionFits(c.placement) {
		if o := &m.options[i]; v == admitted && c.servingPools.served[o.pool.index] && c.conflictingDaemon(o.host()) == nil {
			options.set(i)
		}
	}
	return m.maskOf(options)
}

// finishTopology drops the class's counters that no rule checks, and collects its topology keys. It can run
// only after all classes are made.
func (m *model) finishTopology(c *class) {
	c.countedBy = slices.DeleteFunc(c.countedBy, func(ctr *counter) bool { return !ctr.checked })
	for _, ctr := range c.countedBy {
		if ctr.topologyKey != nil {
			c.addKey(ctr.topologyKey, ctr.required)
		}
	}
	for _, k := range slices.Concat(c.domainChecks, c.preferences) {
		a := k.counter.topologyKey
		if a == nil {
			continue
		}
		c.addKey(a, k.weight == 0)
		if k.kind != spread {
			continue
		}
		// A spread also covers the domains that a Node could be launched in.
		for i := range c.mask.all() {
			if domain := a.ofOption[i]; domain != noDomain && !k.counter.exists[domain] && m.options[i].canLaunchFor(c.requests) {
				k.counter.exists[domain] = true
			}
		}
	}
	c.topologyKeys, c.requiredKeys = sortTopologyKeys(c.topologyKeys), sortTopologyKeys(c.requiredKeys)
}

func (c *class) addKey(key *topologyKey, required bool) {
	if c.topologyKeys = append(c.topologyKeys, key); required {
		c.requiredKeys = append(c.requiredKeys, key)
	}
}

// pinnedKeys returns the keys for which the class's new Nodes need a fixed domain.
func (c *class) pinnedKeys() []*topologyKey {
	if c.relaxation == indifferent {
		return c.requiredKeys
	}
	return c.topologyKeys
}

func (o *option) canLaunchFor(requests vector) bool { return requests.within(o.room) && o.launchable() }

// group is some pods of one class.
type group struct {
	class *class
	pods  []*Pod
}

// groups returns the pods by class, in the order of packing.
func (m *model) groups(pods []*Pod) []group {
	var groups []group
	index := map[*class]int{}
	for _, p := range pods {
		c := m.classOf[p]
		i, ok := index[c]
		if !ok {
			i, index[c] = len(groups), len(groups)
			groups = append(groups, group{class: c})
		}
		groups[i].pods = append(groups[i].pods, p)
	}
	slices.SortFunc(groups, func(a, b group) int { return a.class.rank - b.class.rank })
	for _, g := range groups {
		slices.SortFunc(g.pods, comparePods)
	}
	return groups
}
