package launch

import (
	"context"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/offering"
)

// reasonInstanceFailed is why a NodeClaim is not Ready when its Instance has failed.
const reasonInstanceFailed = "InstanceFailed"

func hasLostMachine(claim *cluster.NodeClaim) bool {
	return inventory.IsInitialized(claim) && kit.ReasonOf(claim.Status.Conditions, cluster.ConditionReady) == reasonInstanceFailed
}

// Observe takes a NodeClaim from the watch, on any goroutine. One that has failed is deleted at once, so the
// next reconcile may not see it in the state.
func (b *Backoff) Observe(claim *cluster.NodeClaim) {
	b.Catalog.Observe(claim)
	if !inventory.HasFailed(claim) && !hasLostMachine(claim) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.observed == nil {
		b.observed = map[types.UID]*cluster.NodeClaim{}
	}
	b.observed[claim.UID] = claim
}

// ObserveDeletion follows [Backoff.Observe] of a NodeClaim's last state.
func (b *Backoff) ObserveDeletion(claim *cluster.NodeClaim) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.deleted = append(b.deleted, claim.UID)
}

// CountFailures adds each NodeClaim that has failed to its pool's streak, once.
func (b *Backoff) CountFailures(ctx context.Context, inv *inventory.Inventory) {
	if b.counted == nil {
		b.counted = map[types.UID]time.Time{}
	}
	maps.DeleteFunc(b.counted, func(_ types.UID, seen time.Time) bool { return inv.Now.Sub(seen) > inventory.FailureTTL })
	failed, deleted := b.takeNews(inv)
	b.starting.update(inv, sets.KeySet(failed).Insert(deleted...))
	for uid, claim := range failed {
		if pool := inv.Pool(inventory.PoolName(claim)); pool != nil {
			if _, known := b.counted[uid]; !known {
				b.count(ctx, pool, claim, inv.Now)
			}
			b.counted[uid] = inv.Now
		}
	}
}

// takeNews returns what the watch has observed, and the failed NodeClaims in the state, which may be ahead of the watch.
func (b *Backoff) takeNews(inv *inventory.Inventory) (failed map[types.UID]*cluster.NodeClaim, deleted []types.UID) {
	failed = map[types.UID]*cluster.NodeClaim{}
	b.mu.Lock()
	maps.Copy(failed, b.observed)
	deleted, b.observed, b.deleted = b.deleted, nil, nil
	b.mu.Unlock()
	for n := range inv.Snapshot.Nodes() {
		switch pool, claim := inv.PoolOf(n), n.Claim(); {
		case claim == nil:
		case !inventory.IsInitialized(claim):
			b.Catalog.Observe(claim)
			if inventory.HasFailed(claim) {
				failed[claim.UID] = claim
			}
		case pool != nil && pool.Parsed != nil && !n.Deleting():
			if countsAt, dying := inv.EarlyDeath(pool, n); dying && !inv.WaitsFor(countsAt) {
				failed[claim.UID] = claim
			}
		}
	}
	return failed, deleted
}

func (b *Backoff) count(ctx context.Context, pool *inventory.Pool, claim *cluster.NodeClaim, now time.Time) {
	failure := describeFailure(claim, now)
	switch {
	// The loss of an old machine is no failed launch. Nor is that of a spot machine, which the cloud may take back at any age.
	case failure.Died && (failure.Lived >= disruption.ProvingPeriod || claim.Status.CapacityType == cluster.CapacitySpot && hasLostMachine(claim)):
	// A lack of capacity or quota says nothing about the pool's other offerings, nor an old template about the current one.
	case !failure.Died && b.avoidOfferings(ctx, pool, claim, now),
		pool.Parsed == nil || !pool.Parsed.HasTemplate(claim):
		b.report(pool, failure)
	default:
		b.fail(pool, failure, now)
		if claim.Status.ProviderID != "" && pool.Streak.Failing() {
			b.suspectsOf(pool).blame(pool, claim, now)
		}
	}
}

// describeFailure takes a NodeClaim that has failed to start, or whose Node has died.
func describeFailure(claim *cluster.NodeClaim, now time.Time) disruption.Failure {
	failure := disruption.Failure{LaunchedAt: claim.CreationTimestamp.Time, Spare: isForFloor(claim)}
	name := claim.Name
	if claim.Status.ProviderID != "" {
		name += " (" + offering.KeyOf(claim).String() + ")"
	}
	if !inventory.IsInitialized(claim) {
		stalled := meta.FindStatusCondition(claim.Status.Conditions, cluster.ConditionStalled)
		failure.Cause, failure.Refused = "NodeClaim "+name+": "+stalled.Reason+": "+stalled.Message, stalled.Reason == cluster.ReasonInvalidSpec
		return failure
	}
	diedAt, cause := now, "its Instance failed"
	if c := inventory.UnhealthyCondition(claim); c != nil {
		diedAt, cause = c.LastTransitionTime.Time, "its Node turned unhealthy ("+c.Reason+")"
	}
	failure.Died, failure.Lived = true, max(diedAt.Sub(inventory.InitializedAt(claim)), 0).Truncate(time.Second)
	failure.Cause = fmt.Sprintf("NodeClaim %s: %s %v after it became ready", name, cause, failure.Lived)
	if hasLostMachine(claim) {
		failure.Cause += ". " + meta.FindStatusCondition(claim.Status.Conditions, cluster.ConditionReady).Message
	}
	return failure
}

// fail reports a failed launch, and adds it to the pool's streak.
func (b *Backoff) fail(pool *inventory.Pool, failure disruption.Failure, now time.Time) {
	b.report(pool, failure)
	pool.Streak.Fail(failure, now)
}

func (b *Backoff) report(pool *inventory.Pool, failure disruption.Failure) {
	b.Metrics.LaunchFailures.WithLabelValues(pool.Name).Inc()
	b.Recorder.Event(pool.NodePool, corev1.EventTypeWarning, inventory.ReasonLaunchFailed, failure.Cause)
}
