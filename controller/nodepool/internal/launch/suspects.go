package launch

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
)

const (
	// suspectPeriod is how long a type or a zone comes last after a failure.
	suspectPeriod = 3 * time.Hour
	// relapsePeriod takes its place if the type or zone fails again, although others have worked in between.
	relapsePeriod = 24 * time.Hour
)

// suspects has the instance types and zones in which the machines of one generation of a pool's spec have given
// no working Node, as when a type has too little memory to boot, or a subnet has no route to the cluster.
type suspects struct {
	generation   int64
	types, zones map[string]suspect
}

type suspect struct {
	// rounds counts the failures, where machines that were launched together count once. The last was at failedAt.
	rounds          int
	failedAt, until time.Time
	// trial is how long a Node has to work to clear it.
	trial time.Duration
	cause string
}

func (b *Backoff) suspectsOf(pool *inventory.Pool) *suspects {
	s := b.suspects.For(pool, nil)
	if s.types == nil || s.generation != pool.Generation {
		*s = suspects{pool.Generation, map[string]suspect{}, map[string]suspect{}}
	}
	return s
}

// blame takes a NodeClaim that had a machine, after its failure was added to the pool's streak.
func (s *suspects) blame(pool *inventory.Pool, claim *cluster.NodeClaim, now time.Time) {
	add := func(known map[string]suspect, name string) {
		last := known[name]
		if name == "" || claim.CreationTimestamp.Time.Before(last.failedAt.Truncate(time.Second)) {
			return
		}
		period := suspectPeriod
		if last.rounds > 0 && pool.Streak.Rounds == 1 {
			period = relapsePeriod
		}
		known[name] = suspect{rounds: last.rounds + 1, failedAt: now, until: now.Add(period), trial: pool.Streak.Trial, cause: pool.Streak.Cause}
	}
	add(s.types, claim.Status.InstanceType)
	add(s.zones, claim.Status.Zone)
}

// apply has the planner put the suspects last, and says so.
func (s *suspects) apply(inv *inventory.Inventory, pool *inventory.Pool) {
	if len(s.types)+len(s.zones) == 0 || pool.Parsed == nil {
		return
	}
	s.clearWorking(inv, pool)
	var latest suspect
	inEffect := func(known map[string]suspect, excused int) map[string]int {
		maps.DeleteFunc(known, func(_ string, old suspect) bool { return inv.Now.Sub(old.until) > relapsePeriod })
		failures := map[string]int{}
		for name, one := range known {
			if one.rounds > excused && inv.WaitsFor(one.until) {
				failures[name] = one.rounds - excused
				if cmp.Or(one.failedAt.Compare(latest.failedAt), cmp.Compare(one.cause, latest.cause)) > 0 {
					latest = one
				}
			}
		}
		return failures
	}
	// A zone's first failure is excused, since leaving a zone costs the pool its spread.
	pool.Packer.FailedTypes, pool.Packer.FailedZones = inEffect(s.types, 0), inEffect(s.zones, 1)
	names := slices.Concat(slices.Sorted(maps.Keys(pool.Packer.FailedTypes)), slices.Sorted(maps.Keys(pool.Packer.FailedZones)))
	if len(names) > 0 {
		pool.Avoiding = fmt.Sprintf("It avoids %s, where machines have failed: %s", strings.Join(names, ", "), latest.cause)
	}
}

// clearWorking forgets the types and zones in which the pool has a working Node of its current template.
func (s *suspects) clearWorking(inv *inventory.Inventory, pool *inventory.Pool) {
	for n := range inv.Snapshot.Nodes() {
		claim := n.Claim()
		if inv.PoolOf(n) != pool || !inventory.IsHealthy(n) || !pool.Parsed.HasTemplate(claim) {
			continue
		}
		forget := func(known map[string]suspect, name string) {
			if one, ok := known[name]; ok && !inv.WaitsFor(inventory.InitializedAt(claim).Add(one.trial)) {
				delete(known, name)
			}
		}
		forget(s.types, claim.Status.InstanceType)
		forget(s.zones, claim.Status.Zone)
	}
}
