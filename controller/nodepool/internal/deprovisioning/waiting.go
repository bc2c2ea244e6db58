package deprovisioning

import (
	"time"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/offering"
)

const (
	reasonWaitingForWindow   = "WaitingForWindow"
	reasonWaitingForLaunches = "WaitingForLaunches"
	reasonResting            = "Resting"
)

// Waiting says what the pool's Nodes waited for at the last search, or is nil.
func (d *Disrupter) Waiting(pool *inventory.Pool) *kit.Outcome { return d.waiting[pool.Name] }

// ifOpen returns the reason if the pool's windows let such a disruption start now, and else "".
func ifOpen(pool *inventory.Pool, reason cluster.DisruptionReason) cluster.DisruptionReason {
	if pool.Windows[reason].Closed {
		return ""
	}
	return reason
}

// openOutdatedReason is outdatedReason for a replacement that the windows let start now.
func (r *rules) openOutdatedReason(pool *inventory.Pool, n *state.Node) cluster.DisruptionReason {
	reason := r.outdatedReason(pool, n)
	if pool.Windows[reason].Closed && r.hasExpired(pool, n) {
		reason = cluster.DisruptionExpired
	}
	return ifOpen(pool, reason)
}

// awaitedWindow returns the reason for which the Node would go but for the windows, or "". That is never
// Underused, since only a plan shows whether such a Node can go.
func (r *rules) awaitedWindow(pool *inventory.Pool, n *state.Node) cluster.DisruptionReason {
	if len(pool.Windows) == 0 || r.openOutdatedReason(pool, n) != "" {
		return ""
	}
	if reason := r.outdatedReason(pool, n); reason != "" {
		return reason
	}
	if r.consolidationReason(pool, n) == cluster.DisruptionEmpty && pool.Windows[cluster.DisruptionEmpty].Closed {
		return cluster.DisruptionEmpty
	}
	return ""
}

// whyDeferred is for a pool that is resting, or else growing.
func whyDeferred(counts nodeCounts, resting bool) *kit.Outcome {
	if resting {
		return kit.Waiting(reasonResting, "Consolidation moves no pods until %s, since %d Nodes had to be launched for pods that it had moved",
			counts.restsUntil().UTC().Format(time.RFC3339), counts.regretted)
	}
	return kit.Waiting(reasonWaitingForLaunches, "Consolidation moves no pods while the pool is launching Nodes, for up to %.0f minutes", maxGrowthWait.Minutes())
}

// findWaiting describes, by pool name, a requested replacement that is blocked, or else an outdated Node for which
// the plan has found no replacement, or else the Nodes that wait for a window, or else why consolidation is deferred.
// It names the first Node by name, so that the message changes only with the facts.
func (r *rules) findWaiting(found *candidates, blockedInPlan map[string]string) map[string]*kit.Outcome {
	type tally struct {
		count                           int
		first, requested, irreplaceable *state.Node
	}
	earlier := func(known, n *state.Node) *state.Node {
		if known == nil || n.Name() < known.Name() {
			return n
		}
		return known
	}
	tallies := map[*inventory.Pool]tally{}
	for n := range r.inv.Snapshot.Nodes() {
		pool := r.inv.PoolOf(n)
		if pool == nil || !pool.IsActive() || !n.Initialized() || inventory.IsLeaving(n) {
			continue
		}
		t := tallies[pool]
		switch {
		case r.awaitedWindow(pool, n) != "":
			t.count, t.first = t.count+1, earlier(t.first, n)
		case n.ReplaceRequested() && found.blocked[n.Name()] != "":
			t.requested = earlier(t.requested, n)
		case blockedInPlan[n.Name()] != "" && r.openOutdatedReason(pool, n) != "":
			t.irreplaceable = earlier(t.irreplaceable, n)
		default:
			continue
		}
		tallies[pool] = t
	}
	waiting := map[string]*kit.Outcome{}
	for pool, why := range found.deferred {
		waiting[pool.Name] = why
	}
	for pool, t := range tallies {
		if _, limited := pool.Spec.Limits[cluster.ResourceHourlyPrice]; limited && (t.requested != nil || t.irreplaceable != nil) {
			r.recheck.At(r.inv.Now.Add(offering.RefreshPeriod)) // A fall in prices may make room, and starts no search.
		}
		if n := t.requested; n != nil {
			waiting[pool.Name] = kit.Waiting(reasonBlocked, "Node %s is not replaced yet, despite %s: %s", n.Name(), cluster.ReplaceAnnotation, found.blocked[n.Name()])
			continue
		}
		if n := t.irreplaceable; n != nil {
			waiting[pool.Name] = kit.Waiting(reasonBlocked, "Node %s is %s, and cannot be replaced: %s", n.Name(), r.openOutdatedReason(pool, n), blockedInPlan[n.Name()])
			continue
		}
		reason := r.awaitedWindow(pool, t.first)
		waiting[pool.Name] = kit.Waiting(reasonWaitingForWindow, "Node %s is %s, and waits for %s (Nodes waiting: %d)", t.first.Name(), reason, pool.Windows[reason].Why(), t.count)
	}
	return waiting
}
