package packer

import "slices"

// failures is how often machines of the option's type, and machines in its zone, have failed in its pool.
func (o *option) failures() int {
	return o.pool.FailedTypes[o.offering.InstanceType] + o.pool.FailedZones[o.offering.Zone]
}

func (p *pool) hasFailures() bool { return len(p.FailedTypes)+len(p.FailedZones) > 0 }

// leastFailed returns the options without those that have failed more often than another of the same pool that
// can be launched for the requests. The checks may tie a pod to any one domain, so each domain keeps its own best.
func (m *model) leastFailed(options bitset, requests vector, checks []check) bitset {
	placeOf := func(i int) string {
		m.key.reset()
		m.key.number(int64(m.options[i].pool.index))
		for _, k := range checks {
			m.key.number(int64(k.counter.topologyKey.ofOption[i]))
		}
		return string(m.key)
	}
	least := map[string]int{}
	for i := range options.all() {
		if o := &m.options[i]; o.canLaunchFor(requests) {
			place := placeOf(i)
			if known, ok := least[place]; !ok || o.failures() < known {
				least[place] = o.failures()
			}
		}
	}
	kept := slices.Clone(options)
	for i := range options.all() {
		if failures := m.options[i].failures(); failures > 0 {
			if fewest, ok := least[placeOf(i)]; ok && failures > fewest {
				kept.unset(i)
			}
		}
	}
	return kept
}
