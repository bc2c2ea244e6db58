package packer

import (
	"math"
	"slices"
)

// noDomain is the domain of a host that lacks the label.
const noDomain = -1

// topologyKey has each host's domain for one label key, such as the zone. Nil stands for the hostname,
// for which each Node is a domain of its own.
type topologyKey struct {
	id       int
	key      string
	domains  int
	ofNode   []int32
	ofOption []int32
}

func (m *model) topologyKeyOf(key string) *topologyKey {
	if isPerNode(key) {
		return nil
	}
	if i := slices.IndexFunc(m.topologyKeys, func(a *topologyKey) bool { return a.key == key }); i >= 0 {
		return m.topologyKeys[i]
	}
	a := &topologyKey{id: len(m.topologyKeys), key: key}
	ids := map[string]int32{}
	domainOf := func(h *host) int32 {
		value, ok := h.labels.Lookup(key)
		if !ok {
			return noDomain
		}
		if _, known := ids[value]; !known {
			ids[value] = int32(len(ids))
		}
		return ids[value]
	}
	for _, n := range m.nodes {
		a.ofNode = append(a.ofNode, domainOf(&n.host))
	}
	for i := range m.options {
		a.ofOption = append(a.ofOption, domainOf(m.options[i].host()))
	}
	a.domains = len(ids)
	m.topologyKeys = append(m.topologyKeys, a)
	return a
}

// counter counts some pods in each domain of a topology key, or on each Node.
type counter struct {
	topologyKey *topologyKey
	// eligible, for a spread, says which Nodes count; exists, which domains take part.
	eligible []bool
	exists   []bool

	inDomain []int32
	onNode   map[int]int32
	// onDraft is the count on the new Node that is being filled.
	onDraft int32
	total   int32
	// least is the lowest count of a domain that exists, unless stale is set.
	least, existing int32
	stale           bool

	// checked is set if any class has a check on the counter, required if that is no preference, and
	// checkedByAffinity if it is an affinity.
	checked, required, checkedByAffinity bool
	// weight is set if it counts the pods that have some preferred anti-affinity, and is that term's.
	weight int32
}

func newCounter(a *topologyKey) *counter {
	if a == nil {
		return &counter{onNode: map[int]int32{}}
	}
	return &counter{topologyKey: a, inDomain: make([]int32, a.domains), stale: true}
}

func (c *counter) addIn(domain, amount int32) {
	if domain != noDomain {
		c.inDomain[domain] += amount
		c.total += amount
		c.stale = true
	}
}

func (c *counter) addOn(n *node, amount int32) {
	switch {
	case c.eligible != nil && !c.eligible[n.index]:
	case c.topologyKey != nil:
		c.addIn(c.topologyKey.ofNode[n.index], amount)
	default:
		c.onNode[n.index] += amount
		c.total += amount
	}
}

// minCount is the count that a spread's skew is measured from.
func (c *counter) minCount(minDomains int32) int32 {
	if c.stale {
		c.least, c.existing, c.stale = math.MaxInt32, 0, false
		for domain, exists := range c.exists {
			if exists {
				c.least = min(c.least, c.inDomain[domain])
				c.existing++
			}
		}
	}
	if c.existing < minDomains {
		return 0
	}
	return c.least
}

type checkKind uint8

const (
	spread checkKind = iota
	affinity
	antiAffinity
	// inverseAntiAffinity is another pod's anti-affinity.
	inverseAntiAffinity
)

// check is one topology rule of a class.
type check struct {
	kind                checkKind
	counter             *counter
	maxSkew, minDomains int32
	// self is 1 if the counter counts the class itself.
	self int32
	// weight is zero for a required rule, and otherwise what one breach of the preference adds to a penalty.
	weight float64
}

func (k *check) passes(count, minCount int32) bool {
	switch k.kind {
	case spread:
		return count+k.self-minCount <= k.maxSkew
	case affinity:
		// The first of a set of pods with an affinity for each other can go anywhere.
		return count > 0 || k.self == 1 && k.counter.total == 0
	default:
		return count == 0
	}
}

func (k *check) passesIn(domain int32) bool {
	if domain == noDomain {
		return k.kind == antiAffinity || k.kind == inverseAntiAffinity
	}
	var minCount int32
	if k.kind == spread {
		minCount = k.counter.minCount(k.minDomains)
	}
	return k.passes(k.counter.inDomain[domain], minCount)
}

// passesOnHost measures skew from zero, since any launch adds a Node without such pods.
func (k *check) passesOnHost(count int32) bool { return k.passes(count, 0) }

// site is a set of options that share their domain for each of some topology keys.
type site struct {
	domains []int32 // by the topology key's id
	options bitset
	// assignedCPU is what the pods request that the plan has sent there.
	assignedCPU int64
}

// sitesOf divides the options by their domains for the keys, which are sorted by id.
func (m *model) sitesOf(topologyKeys []*topologyKey) []*site {
	m.key.reset()
	for _, a := range topologyKeys {
		m.key.number(int64(a.id))
	}
	return intern(m.sites, m.key, func() []*site {
		var sites []*site
		known := map[string]*site{}
		for i := range m.options {
			m.key.reset()
			for _, a := range topologyKeys {
				m.key.number(int64(a.ofOption[i]))
			}
			intern(known, m.key, func() *site {
				s := &site{domains: slices.Repeat([]int32{noDomain}, len(m.topologyKeys)), options: newBitset(len(m.options))}
				for _, a := range topologyKeys {
					s.domains[a.id] = a.ofOption[i]
				}
				sites = append(sites, s)
				return s
			}).options.set(i)
		}
		return sites
	})
}

// blockedAt returns the first check that keeps the class from the site, or nil.
func (c *class) blockedAt(s *site) *check {
	for i := range c.domainChecks {
		if k := &c.domainChecks[i]; !k.passesIn(s.domains[k.counter.topologyKey.id]) {
			return k
		}
	}
	return nil
}

func (c *class) domainAllows(n *node) bool {
	for i := range c.domainChecks {
		if k := &c.domainChecks[i]; !k.passesIn(k.counter.topologyKey.ofNode[n.index]) {
			return false
		}
	}
	return true
}

// isTiedElsewhere reports whether the class's pods must share a domain, and the first has settled in another than
// the Node's. The scheduler does that if one of them fits into a gap there before their own Nodes open.
func (c *class) isTiedElsewhere(n *node) bool {
	return slices.ContainsFunc(c.domainChecks, func(k check) bool {
		domain := k.counter.topologyKey.ofNode[n.index]
		return k.kind == affinity && k.self == 1 && domain != noDomain && !k.passesIn(domain)
	})
}

func (c *class) neighboursAllow(n *node) bool {
	for i := range c.hostChecks {
		if k := &c.hostChecks[i]; !k.passesOnHost(k.counter.onNode[n.index]) {
			return false
		}
	}
	return true
}

// spreadCount is how many of the pods that the class's spread constraints count are at the site.
func (c *class) spreadCount(s *site) int32 {
	var sum int32
	for _, checks := range [...][]check{c.domainChecks, c.preferences} {
		for i := range checks {
			if k := &checks[i]; k.kind == spread && k.counter.topologyKey != nil && c.holds(k) {
				if domain := s.domains[k.counter.topologyKey.id]; domain != noDomain {
					sum += k.counter.inDomain[domain]
				}
			}
		}
	}
	return sum
}

func sortTopologyKeys(topologyKeys []*topologyKey) []*topologyKey {
	slices.SortFunc(topologyKeys, func(a, b *topologyKey) int { return a.id - b.id })
	return slices.Compact(topologyKeys)
}
