package nomination

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/kit"
)

// The scheduler puts replicas that only prefer to be apart all on the first Node that opens, whatever they are
// nominated to. Opening their Nodes together does not help, since it binds them faster than the next Node's write
// arrives. So a Node that has room for a replica that is planned elsewhere is reserved: it keeps our taint, with a
// value of its own, and only its planned pods are given a toleration for that.

// reservationPoll is how often a reserved Node looks whether it may open.
const reservationPoll = time.Second

// Apart has the pods of a plan that prefer to be away from others, by their controller. The zero value is empty.
type Apart struct{ replicas map[types.UID]*replicas }

type replicas struct {
	// avoid has the selectors of their preferred anti-affinities and ScheduleAnyway spreads.
	avoid []podSelector
	plan  Plan
}

type podSelector struct {
	labels labels.Selector
	// namespace is empty if the rule may reach into others.
	namespace string
}

// Add notes that the pod is planned for a starting NodeClaim. It ignores a pod without such a preference.
func (a *Apart) Add(claim string, pod *corev1.Pod, info *state.Pod) {
	if len(info.PreferredAntiAffinity()) == 0 && !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, isPreference) {
		return
	}
	owner := pod.UID
	if controller := metav1.GetControllerOfNoCopy(pod); controller != nil {
		owner = controller.UID
	}
	if a.replicas == nil {
		a.replicas = map[types.UID]*replicas{}
	}
	if a.replicas[owner] == nil {
		a.replicas[owner] = &replicas{avoid: avoidedBy(pod, info), plan: Plan{}}
	}
	a.replicas[owner].plan[claim] = append(a.replicas[owner].plan[claim], info)
}

func isPreference(spread corev1.TopologySpreadConstraint) bool {
	return spread.WhenUnsatisfiable == corev1.ScheduleAnyway
}

func avoidedBy(pod *corev1.Pod, info *state.Pod) (avoid []podSelector) {
	add := func(written *metav1.LabelSelector, namespace string) {
		if selector, err := metav1.LabelSelectorAsSelector(written); err == nil {
			avoid = append(avoid, podSelector{selector, namespace})
		}
	}
	for _, weighted := range info.PreferredAntiAffinity() {
		if term := weighted.PodAffinityTerm; len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
			add(term.LabelSelector, pod.Namespace)
		} else {
			add(term.LabelSelector, "")
		}
	}
	for _, spread := range pod.Spec.TopologySpreadConstraints {
		if isPreference(spread) {
			add(spread.LabelSelector, pod.Namespace)
		}
	}
	return avoid
}

func (r *replicas) avoids(pod *state.Pod) bool {
	return slices.ContainsFunc(r.avoid, func(s podSelector) bool {
		return (s.namespace == "" || s.namespace == pod.Key().Namespace) && s.labels.Matches(pod.Labels())
	})
}

// reservations keeps pods off the Nodes that were bought for those that they avoid.
type reservations struct {
	mu sync.Mutex
	// plan has all pods of the starting NodeClaims, whether or not they are to be nominated.
	plan      Plan
	apart     Apart
	byClaim   map[string]*reservation
	forbidden sync.Once
}

// reservation is used only by its NodeClaim's reconciles, except for until, which does not change.
type reservation struct {
	until time.Time
	// rivals are the pods that it keeps off, as far as they are still pending.
	rivals   []*state.Pod
	admitted sets.Set[types.UID]
}

// SetApart replaces what [Nominator.Reserve] goes by. The caller must not change either argument afterwards.
func (n *Nominator) SetApart(plan Plan, apart Apart) {
	r, now := &n.reservations, n.clock.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plan, r.apart = plan, apart
	maps.DeleteFunc(r.byClaim, func(_ string, held *reservation) bool { return now.After(held.until) })
}

// rivalsOf returns the pods that are planned for other NodeClaims, and avoid a pod of this one. The caller holds mu.
func (r *reservations) rivalsOf(claim string) (rivals []*state.Pod) {
	for _, group := range r.apart.replicas {
		if !slices.ContainsFunc(r.plan[claim], group.avoids) {
			continue
		}
		for other, pods := range group.plan {
			if other != claim {
				rivals = append(rivals, pods...)
			}
		}
	}
	return rivals
}

func (r *reservations) hasRivals(claim string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.rivalsOf(claim)) > 0
}

// find returns the NodeClaim's reservation, if it has or needs one, and the pods that are planned for it now.
func (r *reservations) find(claim string, node *corev1.Node) (*reservation, []*state.Pod) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if rivals := r.rivalsOf(claim); r.byClaim[claim] == nil && len(rivals) > 0 {
		room := state.NewResources(node.Status.Allocatable)
		for _, pod := range r.plan[claim] {
			room = room.Sub(pod.Requests())
		}
		if r.byClaim == nil {
			r.byClaim = map[string]*reservation{}
		}
		r.byClaim[claim] = &reservation{
			until: node.CreationTimestamp.Add(maxClosed), admitted: sets.New[types.UID](),
			rivals: slices.DeleteFunc(rivals, func(pod *state.Pod) bool { return !pod.Requests().Fits(room) }),
		}
	}
	return r.byClaim[claim], r.plan[claim]
}

// Reserve is for a Node that is ready for pods. If it has to be reserved, Reserve lets its planned pods tolerate
// the taint that it returns, which the caller puts in the place of [cluster.UnregisteredTaint], to ask again at
// retryAt. That is zero once the Node is to open: no rival is pending, its time is up, or a write has failed.
func (n *Nominator) Reserve(ctx context.Context, claim string, node *corev1.Node) (taint corev1.Taint, retryAt time.Time) {
	held, planned := n.reservations.find(claim, node)
	now := n.clock.Now()
	if held == nil || !now.Before(held.until) {
		return corev1.Taint{}, time.Time{}
	}
	for len(held.rivals) > 0 && n.pendingPod(ctx, held.rivals[0]) == nil {
		held.rivals = held.rivals[1:]
	}
	if len(held.rivals) == 0 {
		return corev1.Taint{}, time.Time{}
	}
	taint = corev1.Taint{Key: cluster.UnregisteredTaint, Value: string(node.UID), Effect: corev1.TaintEffectNoSchedule}
	planned = slices.DeleteFunc(slices.Clone(planned), func(pod *state.Pod) bool { return held.admitted.Has(pod.UID()) })
	if err := n.admit(ctx, planned, taint); err != nil {
		report := func() {
			log.FromContext(ctx).Error(err, "A Node opens to all pods, so replicas that prefer to be apart may share it", "node", node.Name)
		}
		if held.rivals = nil; apierrors.IsForbidden(err) {
			n.reservations.forbidden.Do(report)
		} else {
			report()
		}
		return corev1.Taint{}, time.Time{}
	}
	for _, pod := range planned {
		held.admitted.Insert(pod.UID())
	}
	return taint, kit.Sooner(now.Add(reservationPoll), held.until)
}

// pendingPod returns the cached pod, or nil if that waits for no Node.
func (n *Nominator) pendingPod(ctx context.Context, info *state.Pod) *corev1.Pod {
	pod := &corev1.Pod{}
	if n.workload.Get(ctx, info.Key(), pod, client.UnsafeDisableDeepCopy) != nil || pod.UID != info.UID() || pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil {
		return nil
	}
	return pod
}

// admit gives the pods that are pending a toleration for the taint.
func (n *Nominator) admit(ctx context.Context, pods []*state.Pod, taint corev1.Taint) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	toleration := corev1.Toleration{Key: taint.Key, Operator: corev1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect}
	return errors.Join(kit.InParallel(ctx, writesAtOnce, pods, func(_ int, info *state.Pod) error {
		pod := n.pendingPod(ctx, info)
		if pod == nil || slices.Contains(pod.Spec.Tolerations, toleration) {
			return nil
		}
		// The API server refuses a patch that drops a toleration, so a stale read of an empty list does no harm.
		add := operation{"add", "/spec/tolerations/-", toleration}
		if len(pod.Spec.Tolerations) == 0 {
			add = operation{"add", "/spec/tolerations", []corev1.Toleration{toleration}}
		}
		patch, err := json.Marshal([]operation{{"test", "/metadata/uid", pod.UID}, add})
		if err != nil {
			return err
		}
		if err := n.workload.Patch(ctx, metadataOf(pod), client.RawPatch(types.JSONPatchType, patch), client.FieldOwner(fieldManager)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("adding a toleration to pod %s: %w", info.Key(), err)
		}
		return nil
	})...)
}
