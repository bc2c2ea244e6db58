package deprovisioning

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/scheduling"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/packer"
	"github.com/nodekeel/nodekeel/internal/records"
)

// candidates is the result of one search for the Nodes that may be disrupted.
type candidates struct {
	list []*packer.Candidate
	// budgets is by pool name.
	budgets map[string]packer.Budget
	// blocked says, by Node name, what keeps a Node that has a reason to go.
	blocked map[string]string
	// postponed has the drifted or expired NodeClaims that a protection or a budget keeps. Their time towards
	// spec.disruption.forceAfter runs.
	postponed sets.Set[types.UID]
	// transient names the Nodes that are likely to go soon. It is nil unless pods are being moved, or may be.
	transient sets.Set[string]
	// deferred says why a pool moves no pods to save money for now, although some of its Nodes have settled.
	deferred map[*inventory.Pool]*kit.Outcome
}

// candidateFinder makes one such search.
type candidateFinder struct {
	rules    *rules
	workload client.Reader
	pods     *scheduling.PodReader
	pdbs     *pdbIndex
	counts   map[*inventory.Pool]nodeCounts
	// onlySettled leaves out the Nodes that have yet to settle.
	onlySettled bool
	// growing names the pools that move no pods for now, since they are launching Nodes.
	growing sets.Set[string]
}

func (f *candidateFinder) find(ctx context.Context, queue *Queue) (*candidates, error) {
	r, inv := f.rules, f.rules.inv
	found := &candidates{
		budgets: map[string]packer.Budget{}, blocked: map[string]string{}, postponed: sets.New[types.UID](), deferred: map[*inventory.Pool]*kit.Outcome{},
	}
	for _, pool := range inv.Pools {
		found.budgets[pool.Name] = f.counts[pool].budget(pool)
		if queue.awaitsReplacement(pool.Name) || f.growing.Has(pool.Name) {
			found.budgets[pool.Name][cluster.DisruptionUnderused] = 0
		}
	}
	busy := queue.busyClaims(inv)
	var settling []*state.Node
	for n := range inv.Snapshot.Nodes() {
		pool, claim := inv.PoolOf(n), n.Claim()
		if pool == nil || !pool.IsActive() || !n.Initialized() || inventory.IsLeaving(n) || busy.Has(claim.Name) {
			continue
		}
		reason, resting := r.reasonFor(pool, n), r.notYet(f.counts[pool].restsUntil())
		if reason == cluster.DisruptionUnderused && (resting || f.growing.Has(pool.Name)) {
			if found.deferred[pool] == nil && !hasZeroBudget(pool, reason) {
				found.deferred[pool] = whyDeferred(f.counts[pool], resting)
			}
			continue
		}
		if reason == "" && !resting && !f.onlySettled && r.isSettling(pool, n) {
			settling = append(settling, n)
		}
		if reason == "" || r.notYet(inv.NewUntil(claim)) || r.notYet(n.NominatedUntil()) || r.notYet(queue.retryAt[claim.UID]) {
			continue
		}
		candidate, blocked, err := f.evaluate(ctx, pool, n, reason, found.budgets[pool.Name][reason])
		switch {
		case err != nil:
			return nil, err
		case candidate != nil:
			found.list = append(found.list, candidate)
		case blocked.why != "":
			found.blocked[n.Name()] = blocked.why
			if blocked.forceable && isOutdated(reason) {
				found.postponed.Insert(claim.UID)
			}
		}
	}
	anyUnderused := slices.ContainsFunc(found.list, func(c *packer.Candidate) bool { return c.Reason == cluster.DisruptionUnderused })
	var err error
	if anyUnderused || queue.isMovingPods() {
		found.transient, err = f.transientNodes(ctx)
	}
	if anyUnderused && err == nil {
		err = f.addSettling(ctx, found, settling)
	}
	return found, err
}

// addSettling adds the Nodes that will be candidates once they have settled, so that the plan can leave them out of its end state.
func (f *candidateFinder) addSettling(ctx context.Context, found *candidates, nodes []*state.Node) error {
	const reason = cluster.DisruptionUnderused
	for _, n := range nodes {
		if found.transient.Has(n.Name()) {
			continue
		}
		pool := f.rules.inv.PoolOf(n)
		candidate, _, err := f.evaluate(ctx, pool, n, reason, found.budgets[pool.Name][reason])
		if err != nil {
			return err
		}
		if candidate != nil && len(candidate.Pods) > 0 {
			candidate.Unsettled = true
			found.list = append(found.list, candidate)
		}
	}
	return nil
}

// evaluate returns the Node as a candidate, or what keeps it. It returns neither if that is not worth an event.
func (f *candidateFinder) evaluate(ctx context.Context, pool *inventory.Pool, n *state.Node, reason cluster.DisruptionReason, budget int) (*packer.Candidate, blocker, error) {
	forced, template := f.rules.isForced(pool, n.Claim(), reason), f.rules.templateOf(pool)
	forbidden := hasZeroBudget(pool, reason) && !forced
	switch {
	case (forbidden || budget <= 0) && reason == cluster.DisruptionUnderused:
		return nil, blocker{}, nil // The packer would keep most such Nodes anyway.
	case forbidden || budget <= 0:
		return nil, blocker{why: "the pool's disruption budget allows no more Nodes to go as " + string(reason), forceable: forbidden}, nil
	case isOutdated(reason) && template == templateOnTrial:
		return nil, blocker{why: "the pool has yet to launch a working Node of its template"}, nil
	case n.Paused() || inventory.IsPaused(n.Claim()):
		return nil, blocker{why: "it, its NodeClaim or its Instance is paused"}, nil
	case n.DoNotDisrupt() && !forced:
		return nil, blocker{why: "it has the annotation " + f.protectionOf(ctx, n), forceable: true}, nil
	case len(n.NominatedPods()) > 0 && !forced:
		return nil, blocker{why: "pod " + n.NominatedPods()[0].Key().String() + " is nominated to it", forceable: true}, nil
	}
	pods, blocked, err := f.podsToMove(ctx, n, reason, forced)
	if blocked.why != "" || err != nil {
		return nil, blocked, err
	}
	c := &packer.Candidate{
		Node: n.Name(), Pool: pool.Name, Reason: reason, Pods: pods, Spot: n.Claim().Status.CapacityType == cluster.CapacitySpot,
		Price: f.rules.inv.PriceOf(n.Claim()), Trial: isOutdated(reason) && template == templateUntested, Unhealthy: !inventory.IsHealthy(n),
	}
	c.Priority, c.Replace = priorityOf(n), isOutdated(reason) && f.rules.needsSuccessor(pool, n)
	if c.Withheld = f.counts[pool].withheld(pool, n, c, slices.ContainsFunc(pods, f.pdbs.mayBlockDrain)); c.Withheld >= budget {
		return nil, blocker{why: "Nodes that are stuck on their way out use up the pool's disruption budget"}, nil
	}
	return c, blocker{}, nil
}

// needsSuccessor reports whether the user has asked for a new machine in the Node's place, and none has been
// launched yet, as by an attempt that was backed out. A Node that would be removed as empty anyway needs none.
func (r *rules) needsSuccessor(pool *inventory.Pool, n *state.Node) bool {
	const empty = cluster.DisruptionEmpty
	if !n.ReplaceRequested() || ifOpen(pool, r.consolidationReason(pool, n)) == empty && !hasZeroBudget(pool, empty) {
		return false
	}
	if r.succeeded == nil {
		r.succeeded = sets.New[string]()
		for other := range r.inv.Snapshot.Nodes() {
			if other.Claim() != nil && inventory.IsHealthy(other) && !inventory.IsLeaving(other) {
				r.succeeded.Insert(strings.Split(records.Replaces.Get(other.Claim()), ",")...)
			}
		}
	}
	return !r.succeeded.Has(n.Claim().Name)
}

// priorityOf is higher the more plainly the user has said that the Node should go.
func priorityOf(n *state.Node) int {
	switch {
	case n.ReplaceRequested():
		return 3
	case n.RemoveFirst():
		return 2
	case n.Unschedulable():
		return 1
	}
	return 0
}

// protectionOf names the annotation that protects a Node, its NodeClaim or its Instance.
func (f *candidateFinder) protectionOf(ctx context.Context, n *state.Node) string {
	var node corev1.Node
	_ = f.workload.Get(ctx, client.ObjectKey{Name: n.Name()}, &node, client.UnsafeDisableDeepCopy) // Only an event's wording depends on it.
	return cmp.Or(disruption.Protection(n.Claim()), disruption.Protection(&node), cluster.DoNotDisruptAnnotation)
}

// podsToMove returns the Node's pods that would need another Node, or the first blocker among its pods.
func (f *candidateFinder) podsToMove(ctx context.Context, n *state.Node, reason cluster.DisruptionReason, forced bool) (pods []*packer.Pod, _ blocker, _ error) {
	// The order is fixed so that each search names the same pod, and the event is not repeated.
	for _, info := range slices.SortedFunc(n.Pods(), func(a, b *state.Pod) int {
		return cmp.Or(strings.Compare(a.Key().Namespace, b.Key().Namespace), strings.Compare(a.Key().Name, b.Key().Name))
	}) {
		moves := scheduling.IsReschedulable(info)
		if !moves && !info.DoNotDisrupt() {
			continue
		}
		pod, err := f.pods.Get(ctx, info)
		if err != nil {
			return nil, blocker{}, err
		}
		if pod == nil {
			continue
		}
		if !forced {
			if blocked := f.rules.podBlocker(pod, info, reason, f.pdbs); blocked.why != "" {
				return nil, blocked, nil
			}
		}
		if !moves {
			continue
		}
		switch described, err := f.pods.Describe(ctx, pod, info, reason != cluster.DisruptionUnderused); {
		case scheduling.IsUnplannable(err):
			return nil, blocker{why: "pod " + info.Key().String() + " cannot be moved: " + err.Error()}, nil
		case err != nil:
			return nil, blocker{}, err
		default:
			pods = append(pods, described)
		}
	}
	return pods, blocker{}, nil
}
