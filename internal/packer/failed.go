package packer

import "slices"

// maxAvoidanceFactor caps the price of avoiding a failed option, in multiples of the cheapest. A bad image or an outage
// makes every type fail in turn, and the pool must not end up on its dearest.
const maxAvoidanceFactor = 4

// failures is how often machines of the option's type, and machines in its zone, have failed in its pool.
func (o *option) failures() int {
	return o.pool.FailedTypes[o.offering.InstanceType] + o.pool.FailedZones[o.offering.Zone]
}

func (p *pool) hasFailures() bool { return len(p.FailedTypes)+len(p.FailedZones) > 0 }

// leastFailed returns the options without those that have failed more often than another of the same pool that
// can be launched for the requests, and is not far dearer than the cheapest. The checks may tie a pod to any one
// domain, so each domain keeps its own best.
func (m *model) leastFailed(options bitset, requests vector, checks []check) bitset {
	placeOf := func(i int) string {
		m.key.reset()
		m.key.number(int64(m.options[i].pool.index))
		for _, k := range checks {
			m.key.number(int64(k.counter.topologyKey.ofOption[i]))
		}
		return string(m.key)
	}
	least, ceiling := map[string]int{}, map[string]float64{}
	for i := range options.all() { // Each pool's come cheapest first.
		if o := &m.options[i]; o.canLaunchFor(requests) {
			place := placeOf(i)
			if known, ok := least[place]; !ok {
				least[place], ceiling[place] = o.failures(), maxAvoidanceFactor*o.price
			} else if o.price <= ceiling[place] {
				least[place] = min(known, o.failures())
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
