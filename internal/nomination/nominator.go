package nomination

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/record"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/kit"
)

const (
	// maxClosed is how long after it has joined a Node may be kept closed for its nominations.
	maxClosed = time.Minute
	// nodesAtOnce is small, and writesAtOnce large, so that a Node opens soon after its first pod is nominated.
	nodesAtOnce, writesAtOnce = 2, 16
	// writeTimeout is for one pod, and withdrawTimeout for all that one reconcile of the pools takes back.
	writeTimeout, withdrawTimeout = 10 * time.Second, 5 * time.Second
	// maxWatchWait is how long a Node waits for its nominations to come back through the watch.
	maxWatchWait, watchPoll = 250 * time.Millisecond, 10 * time.Millisecond
	// The pauses in which nothing is written: after the writes have failed, and after they were forbidden.
	failedPause, forbiddenPause = 10 * time.Second, 10 * time.Minute

	reasonForbidden = "NominationForbidden"
)

// Plan has the pending pods that are planned for each starting NodeClaim, by the NodeClaim's name.
type Plan map[string][]*state.Pod

// Nominator passes a plan from the NodePool controller, which makes it, to the NodeClaim controller, which
// opens the Nodes. Its methods may be called from any number of goroutines.
type Nominator struct {
	workload client.Client
	state    *state.Cluster
	recorder record.EventRecorder
	clock    clock.PassiveClock
	// turns has an element for each Node whose pods are being written.
	turns        chan struct{}
	reservations reservations

	mu   sync.Mutex
	plan Plan
	// served has the plan's NodeClaims whose pods have been written. A stale cache may show their Nodes as closed.
	served       map[string]bool
	pausedUntil  time.Time
	wasForbidden bool
}

// New returns a Nominator with no plan. The client reads from a cache, and the recorder takes events on pods.
func New(workload client.Client, cluster *state.Cluster, recorder record.EventRecorder, clock clock.PassiveClock) *Nominator {
	return &Nominator{workload: workload, state: cluster, recorder: recorder, clock: clock, turns: make(chan struct{}, nodesAtOnce), served: map[string]bool{}}
}

// SetPlan replaces the plan. The caller must not change it afterwards.
func (n *Nominator) SetPlan(plan Plan) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.plan = plan
	maps.DeleteFunc(n.served, func(claim string, _ bool) bool { return plan[claim] == nil })
}

// podsFor returns nothing during a pause, or for a NodeClaim that has been served.
func (n *Nominator) podsFor(claim string) []*state.Pod {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.served[claim] || n.clock.Now().Before(n.pausedUntil) {
		return nil
	}
	return n.plan[claim]
}

func (n *Nominator) markServed(claim string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.served[claim] = true
}

// KeepClosedUntil is for a Node that cannot take its pods yet. It returns until when the Node should keep
// [cluster.UnregisteredTaint], so that we are the last to open it. That is the zero time if the Node has no pods
// to nominate or keep apart, or if the taint is all that keeps a daemon off: the Node may be waiting for that daemon.
func (n *Nominator) KeepClosedUntil(claim string, node *corev1.Node) time.Time {
	if len(n.podsFor(claim)) == 0 && !n.reservations.hasRivals(claim) {
		return time.Time{}
	}
	for set := range n.state.Snapshot().DaemonSets() {
		if onlyOurTaintRepels(node, set.Pod()) {
			return time.Time{}
		}
	}
	return node.CreationTimestamp.Add(maxClosed)
}

func onlyOurTaintRepels(node *corev1.Node, pod *corev1.Pod) (repels bool) {
	for i := range node.Spec.Taints {
		taint := &node.Spec.Taints[i]
		if taint.Effect == corev1.TaintEffectPreferNoSchedule || corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, taint, true) {
			continue
		}
		if repels = taint.Key == cluster.UnregisteredTaint; !repels {
			return false
		}
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // A malformed term matches nothing.
	return repels && matches
}

// Nominate nominates the NodeClaim's pods to its Node, which the caller opens next. It gives up once
// the Node has been closed for too long, and a failure only loses the hint.
func (n *Nominator) Nominate(ctx context.Context, claim string, node *corev1.Node) {
	if len(n.podsFor(claim)) == 0 {
		return
	}
	written := n.nominateInTurn(ctx, claim, node)
	// The scheduler watches pods and Nodes apart. If it saw the Node open first, it would give the room to
	// other pods. Our own watch is the best sign of how far its watch has come.
	_ = wait.PollUntilContextTimeout(ctx, watchPoll, maxWatchWait, true, func(ctx context.Context) (bool, error) {
		written = slices.DeleteFunc(written, func(key client.ObjectKey) bool {
			var pod corev1.Pod
			err := n.workload.Get(ctx, key, &pod, client.UnsafeDisableDeepCopy)
			shown, _ := last(&pod)
			return err != nil || shown == node.Name
		})
		return len(written) == 0, nil
	})
}

func (n *Nominator) nominateInTurn(ctx context.Context, claim string, node *corev1.Node) (written []client.ObjectKey) {
	left := node.CreationTimestamp.Add(maxClosed).Sub(n.clock.Now())
	if left <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, min(left, maxClosed))
	defer cancel()
	select {
	case n.turns <- struct{}{}:
		defer func() { <-n.turns }()
	case <-ctx.Done():
		return nil
	}
	pods, now := n.stillWaiting(ctx, n.podsFor(claim), node), n.clock.Now()
	n.markServed(claim)
	errs := n.writeAll(ctx, pods, apierrors.IsInvalid, func(ctx context.Context, pod *corev1.Pod) error {
		return nominate(ctx, n.workload, pod, node.Name, now)
	})
	for i, err := range errs {
		if err == nil {
			written = append(written, client.ObjectKeyFromObject(pods[i]))
		}
	}
	log.FromContext(ctx).V(1).Info("Nominated pods", "node", node.Name, "waiting", len(pods), "nominated", len(written))
	return written
}

// stillWaiting returns the planned pods that need a nomination, as far as the real Node has room for them.
// The scheduler counts nominated pods against each other, so one too many would keep the others off too.
func (n *Nominator) stillWaiting(ctx context.Context, planned []*state.Pod, node *corev1.Node) (pods []*corev1.Pod) {
	room := state.NewResources(node.Status.Allocatable)
	if known, ok := n.state.Snapshot().Node(node.Name); ok {
		room = room.Sub(known.Requested())
	}
	for _, info := range planned {
		pod := n.pendingPod(ctx, info)
		if pod == nil || !info.Requests().Fits(room) {
			continue
		}
		switch pod.Status.NominatedNodeName {
		case "":
			pods, room = append(pods, pod), room.Sub(info.Requests())
		case node.Name: // An earlier process has got this far.
			room = room.Sub(info.Requests())
		}
	}
	return pods
}

// Withdraw takes back our nominations of these pods. If any is left, it returns when to try again.
func (n *Nominator) Withdraw(ctx context.Context, pods []*corev1.Pod) (retryAt time.Time) {
	if len(pods) == 0 {
		return time.Time{}
	}
	if until := n.pauseEnd(); n.clock.Now().Before(until) {
		return until
	}
	ctx, cancel := context.WithTimeout(ctx, withdrawTimeout)
	defer cancel()
	errs := n.writeAll(ctx, pods, apierrors.IsConflict, func(ctx context.Context, pod *corev1.Pod) error { return withdraw(ctx, n.workload, pod) })
	if slices.ContainsFunc(errs, func(err error) bool { return client.IgnoreNotFound(err) != nil }) {
		return kit.Later(n.pauseEnd(), n.clock.Now().Add(time.Second))
	}
	return time.Time{}
}

func (n *Nominator) pauseEnd() time.Time {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pausedUntil
}

// writeAll returns the result for each pod. Once most writes have failed, or as many as run at once, it gives up
// the rest and begins a pause. An error for which isStale holds says only that the pod has changed, and is no failure.
func (n *Nominator) writeAll(ctx context.Context, pods []*corev1.Pod, isStale func(error) bool, write func(context.Context, *corev1.Pod) error) []error {
	ctx, giveUp := context.WithCancel(ctx)
	defer giveUp()
	var failures atomic.Int64
	tooMany := int64(min(len(pods)/2+1, writesAtOnce))
	return kit.InParallel(ctx, writesAtOnce, pods, func(_ int, pod *corev1.Pod) error {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		limited, cancel := context.WithTimeout(ctx, writeTimeout)
		defer cancel()
		err := write(limited, pod)
		if client.IgnoreNotFound(err) != nil && !isStale(err) && ctx.Err() == nil && failures.Add(1) == tooMany {
			giveUp()
			n.pause(ctx, pod, err)
		}
		return err
	})
}

func (n *Nominator) pause(ctx context.Context, pod *corev1.Pod, cause error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if !apierrors.IsForbidden(cause) {
		if now := n.clock.Now(); !now.Before(n.pausedUntil) { // Another Node's writes may have just failed too.
			n.pausedUntil = now.Add(failedPause)
			log.FromContext(ctx).Error(cause, "Writing nominations failed, so Nodes open without them for a while", "pause", failedPause)
		}
		return
	}
	n.pausedUntil = n.clock.Now().Add(forbiddenPause)
	if !n.wasForbidden {
		n.wasForbidden = true
		const advice = "Pods are not nominated to their planned Nodes, so more Nodes may be launched. " +
			"Let the NodePool controller patch pods/status, or set its DisableNominations"
		log.FromContext(ctx).Error(cause, advice)
		n.recorder.Event(pod, corev1.EventTypeWarning, reasonForbidden, advice)
	}
}
