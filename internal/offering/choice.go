package offering

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/records"
)

const (
	// MaxRefusals is how many refusals a NodeClaim takes before it stops trying offerings that are in doubt.
	MaxRefusals = 6
	// historyTTL is how long a refusal counts in the choice between offerings that are all in doubt.
	historyTTL = time.Hour
	// interruptionDoubt is how long an offering stays in doubt after the cloud has taken back one of its machines.
	interruptionDoubt = 15 * time.Minute
	// capacityTypeEvidence is the weight of refusals that puts a whole capacity type in doubt. That takes two, or
	// six if their scope is narrow and does not single out spot.
	capacityTypeEvidence = 6
	// detourPremium is how much more a refused NodeClaim pays for a spot offering that is unlike the refused ones.
	detourPremium = 0.2
)

// Choose returns the offering that a NodeClaim is to try next: the cheapest that is neither unavailable nor in
// doubt. Doubt is inferred from the refusals of the last period. It may be wrong, so it only puts an offering
// last. If there is nothing left to try, refused is an offering whose Cause says why.
func (c *Catalog) Choose(claim *cluster.NodeClaim, offerings []Offering, period time.Duration) (chosen, refused *Offering) {
	now := c.clock.Now()
	known := c.evidenceAbout(offerings, launchDigest(templateOf(claim)), now, period)
	own := slices.DeleteFunc(records.RefusedOfferings.Get(claim), func(r records.RefusedOffering) bool { return now.Sub(r.At) >= period })
	if len(own) >= MaxRefusals {
		known.working = nil
	}
	var fallback *Offering
	for i := range offerings {
		switch o := &offerings[i]; {
		case o.Unavailable:
		case !known.doubts(o.Key):
			if len(own) > 0 && o.CapacityType == cluster.CapacitySpot {
				o = known.leastRefused(offerings[i:])
			}
			return o, nil
		// Least refused first. Otherwise each round would try the same few, and never reach the one that works.
		case fallback == nil || known.pastRefusals(o.Key) < known.pastRefusals(fallback.Key):
			fallback = o
		}
	}
	if refused = mostTelling(offerings); refused != nil && (fallback == nil || len(own) >= MaxRefusals) {
		return nil, refused
	}
	return fallback, nil
}

// leastRefused returns the first offering, or one of nearly its price whose type and zone have had fewer refusals.
// That is likelier to work. If it is refused too, the capacity type is in doubt after only two attempts, and the
// next period tries yet another.
func (e evidence) leastRefused(offerings []Offering) *Offering {
	first := &offerings[0]
	best := first
	for i := 1; i < len(offerings) && offerings[i].Price <= first.Price*(1+detourPremium); i++ {
		if o := &offerings[i]; !o.Unavailable && o.CapacityType == first.CapacityType && !e.doubts(o.Key) && e.pastRefusals(o.Key) < e.pastRefusals(best.Key) {
			best = o
		}
	}
	return best
}

func (c *Catalog) observeLaunch(claim *cluster.NodeClaim) {
	launched := meta.FindStatusCondition(claim.Status.Conditions, cluster.ConditionLaunched)
	if launched == nil || launched.Status != metav1.ConditionTrue {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.launchedAt[KeyOf(claim)] = kit.Later(c.launchedAt[KeyOf(claim)], launched.LastTransitionTime.Time)
}

// evidence is what refusals say about the offerings of one NodeClaim. Those of other offerings are left out: that
// no GPU is to be had says nothing about small machines. So are those that were due to another template.
type evidence struct {
	// recent has the refusals of the last period by type, by zone and in all, each within one capacity type.
	recent map[Key]*tally
	// past counts all that are remembered, by type and by zone.
	past        map[Key]int
	interrupted sets.Set[Key]
	// working has the offerings that gave a machine in the last period, and have not been refused since.
	working sets.Set[Key]
}

// tally describes some refusals.
type tally struct {
	types, zones sets.Set[string]
	weight       int
	// notZonal is set if one of them would not have been different in another zone.
	notZonal bool
}

func (t *tally) spansTypes() bool { return t != nil && t.types.Len() > 1 }
func (t *tally) spansZones() bool { return t != nil && (t.zones.Len() > 1 || t.notZonal) }

func (k Key) inAnyZone() Key { return Key{InstanceType: k.InstanceType, CapacityType: k.CapacityType} }
func (k Key) ofAnyType() Key { return Key{Zone: k.Zone, CapacityType: k.CapacityType} }

func (c *Catalog) evidenceAbout(offerings []Offering, template string, now time.Time, period time.Duration) evidence {
	e := evidence{map[Key]*tally{}, map[Key]int{}, sets.New[Key](), sets.New[Key]()}
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range offerings {
		key := offerings[i].Key
		r := c.refused.history[templateKey{Key: key}]
		if own := c.refused.history[templateKey{key, template}]; own.At.After(r.At) {
			r = own
		}
		if at := c.launchedAt[key]; at.After(r.At) && now.Sub(at) < period {
			e.working.Insert(key)
		}
		switch {
		case r.At.IsZero():
		case r.Reason == cluster.ConditionInterrupted:
			if now.Sub(r.At) < interruptionDoubt {
				e.interrupted.Insert(key)
			}
		case r.Scope != nil && !r.Scope.InstanceType: // The provider has named the wider cause itself.
		default:
			e.past[key.inAnyZone()]++
			e.past[key.ofAnyType()]++
			if now.Sub(r.At) < period {
				e.add(r)
			}
		}
	}
	return e
}

func (e evidence) add(r records.RefusedOffering) {
	key, weight, notZonal := refusedKey(r), capacityTypeEvidence/2, false
	switch {
	case r.Scope != nil:
		if notZonal = !r.Scope.Zone; !r.Scope.CapacityType || r.CapacityType != cluster.CapacitySpot {
			weight = 1
		}
	case r.Reason == cluster.ReasonQuotaExceeded: // A quota is seldom that of one zone, or of one type.
		notZonal = true
	}
	groups := sets.New(key.inAnyZone(), Key{CapacityType: key.CapacityType})
	if !notZonal {
		groups.Insert(key.ofAnyType())
	}
	for group := range groups {
		if e.recent[group] == nil {
			e.recent[group] = &tally{types: sets.New[string](), zones: sets.New[string]()}
		}
		t := e.recent[group]
		t.types.Insert(key.InstanceType)
		t.zones.Insert(key.Zone)
		t.weight, t.notZonal = t.weight+weight, t.notZonal || notZonal
	}
}

// doubts reports whether the offering's type was refused in two zones, its zone for two types, or its capacity
// type for two of both. An offering that has just worked is in no doubt for what others did.
func (e evidence) doubts(key Key) bool {
	if e.working.Has(key) {
		return e.interrupted.Has(key)
	}
	all := e.recent[Key{CapacityType: key.CapacityType}]
	return e.interrupted.Has(key) || e.recent[key.inAnyZone()].spansZones() || key.Zone != "" && e.recent[key.ofAnyType()].spansTypes() ||
		all.spansTypes() && (all.spansZones() || key.Zone == "") && all.weight >= capacityTypeEvidence
}

func (e evidence) pastRefusals(key Key) int {
	if e.working.Has(key) {
		return 0
	}
	return e.past[key.inAnyZone()] + e.past[key.ofAnyType()]
}
