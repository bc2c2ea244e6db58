package launch

import (
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/metrics"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/offering"
	"github.com/nodekeel/nodekeel/internal/packer"
	"github.com/nodekeel/nodekeel/internal/records"
)

const (
	// maxWaitFactor caps the wait after a failed launch, in multiples of the first wait.
	maxWaitFactor = 64
	// maxTrialHold caps how long a Node on trial holds back further launches. See [disruption.Streak].
	maxTrialHold = 10 * time.Minute
	// idleStreakTTL is how long a pool that has nothing to launch remembers its failures after its wait has ended.
	idleStreakTTL = 30 * time.Minute
)

// Pace returns how a pool backs off, starting with that wait.
func Pace(firstWait time.Duration) disruption.Pace {
	return disruption.Pace{FirstWait: firstWait, LongestWait: maxWaitFactor * firstWait, LongestHold: maxTrialHold, WaitsAfterFirstRound: true}
}

// Backoff counts each pool's failed launches in its streak, and limits the pool's launches accordingly.
type Backoff struct {
	Catalog  *offering.Catalog
	Recorder record.EventRecorder
	Metrics  *metrics.Metrics
	// NoCapacityPeriod is how long the offerings of a NodeClaim that found no capacity or quota are avoided at least.
	NoCapacityPeriod time.Duration
	// RetryWindow is how long after its wait a pool that needs a Node has certainly begun to launch it.
	RetryWindow time.Duration

	// mu guards observed and deleted, which have the NodeClaims that the watch has seen fail and go since the last reconcile.
	mu       sync.Mutex
	observed map[types.UID]*cluster.NodeClaim
	deleted  []types.UID
	// counted has the time at which each failed NodeClaim was last seen, so that it counts only once.
	counted   map[types.UID]time.Time
	starting  startingClaims
	shortages kit.PerObject[shortage]
	suspects  kit.PerObject[suspects]
}

// Apply holds or limits the launches of each pool that is backing off, and makes it not Ready.
func (b *Backoff) Apply(inv *inventory.Inventory) {
	inventory.ForgetRemovedPools(inv, &b.shortages)
	inventory.ForgetRemovedPools(inv, &b.suspects)
	for _, pool := range inv.Pools {
		pool.Shortage = b.shortageOf(inv, pool)
		b.suspectsOf(pool).apply(inv, pool)
		if pool.NotReady == nil && pool.Streak.Ongoing() {
			b.applyTo(inv, pool)
		}
	}
}

func (b *Backoff) applyTo(inv *inventory.Inventory, pool *inventory.Pool) {
	streak := pool.Streak
	ofFloor, others := machinesOf(inv, pool)
	allowed := streak.Review(slices.Concat(ofFloor, others), inv.WaitsFor)
	// A pool with nothing to launch can never show that launches work again, so time ends its streak.
	if allowed.Idle && !inv.WaitsFor(streak.FullWaitUntil().Add(idleStreakTTL)) {
		streak.End()
	}
	if !streak.Failing() {
		return
	}
	message := "it is " + streak.Why()
	if pool.OneAtATime = allowed.OneAtATime; pool.OneAtATime {
		message = "it tries one Node at a time, and is " + streak.Why()
	}
	if inv.WaitsFor(streak.FullWaitUntil()) || allowed.Launches == 0 {
		pool.FloorHold = message
	}
	// Pods do not wait for the outcome of a launch for the floor, whose type they may not need.
	if allowed.Launches == 0 && streak.Review(others, inv.WaitsFor).Launches == 0 {
		pool.HoldLaunches(message)
	}
	// The pool stays not Ready until its next attempt has had time to begin. If it needs none, it is Ready again.
	if streak.Refused || allowed.OnTrial || inv.WaitsFor(streak.FullWaitUntil().Add(b.RetryWindow)) {
		if pool.SpecRefused = streak.Refused; streak.Refused {
			message = pool.Image.Explain(message)
		}
		pool.NotReady = &kit.Outcome{Reason: inventory.ReasonLaunchFailed, Message: message, Stalled: streak.Refused || allowed.OneAtATime}
	}
}

// machinesOf describes the pool's Nodes that can show whether its current template works.
func machinesOf(inv *inventory.Inventory, pool *inventory.Pool) (ofFloor, others []disruption.Machine) {
	for n := range inv.Snapshot.Nodes() {
		claim := n.Claim()
		if inv.PoolOf(n) != pool || inventory.IsLeaving(n) || !pool.Parsed.HasTemplate(claim) {
			continue
		}
		m, readyAt := disruption.Machine{LaunchedAt: claim.CreationTimestamp.Time}, inventory.InitializedAt(claim)
		if inventory.IsInitialized(claim) && inventory.IsHealthy(n) {
			m.WorkingSince = readyAt
		} else {
			// A Node on trial that has just turned unhealthy has yet to be counted as a failure.
			m.Undecided = inv.IsStarting(claim) || pool.Streak.Precedes(m.LaunchedAt) && inv.WaitsFor(readyAt.Add(min(pool.Streak.Trial, maxTrialHold)))
		}
		if isForFloor(claim) {
			ofFloor = append(ofFloor, m)
		} else {
			others = append(others, m)
		}
	}
	return ofFloor, others
}

// isForFloor reports whether the NodeClaim was launched only because the pool had fewer than spec.minNodes.
func isForFloor(claim *cluster.NodeClaim) bool {
	return records.Replaces.Get(claim) == "" && len(records.PlannedPods.Get(claim)) == 0
}

// WithinBackoff keeps only one of the planned Nodes of each pool that launches one at a time. It picks another
// in each round, or an instance type that always fails would keep the others from being tried.
func WithinBackoff(inv *inventory.Inventory, planned []packer.Claim) []packer.Claim {
	for _, pool := range inv.Pools {
		if !pool.OneAtATime {
			continue
		}
		own := slices.DeleteFunc(slices.Clone(planned), func(c packer.Claim) bool { return c.Pool != pool.Name })
		if len(own) > 1 {
			planned = append(slices.DeleteFunc(planned, func(c packer.Claim) bool { return c.Pool == pool.Name }), own[pool.Streak.Rounds%len(own)])
		}
	}
	return planned
}
