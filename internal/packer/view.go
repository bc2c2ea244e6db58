// Package packer decides where pods go and which machines to buy or give up. [Solve] and
// [Consolidate] are pure: they do no I/O, change no argument, and give the same plan for the same
// view, whatever the order of its lists.
//
// An option is one offering of one pool. A host is a Node or an option. A plan is made in four steps:
//
//  1. Pods that the scheduler cannot tell apart form a class. The scheduling rules are evaluated once
//     for each class, and give the set of options that it can use (class.go).
//  2. A pod goes to a Node that exists, if one has room (existing.go).
//  3. Any other pod is given its zone, and its domain for every other topology key that its rules use.
//     That leaves only the rules about single Nodes (solve.go, choice.go).
//  4. New Nodes are filled one at a time. A linear program gives each resource a price (prices.go), which
//     gives each pod a value, and the option that carries the most value for its price wins (launch.go, fill.go).
//     A small batch, or the end of a large one, is searched exactly instead (exact.go). A large plan
//     that wastes much is made again from the combinations of pods that fit best, on few Nodes (patterns.go, simplex.go).
//
// Preferences rank the places in each step (preferences.go). If they would leave a pod without one, the
// plan is made again with less of them (relax.go). It is also made again if the scheduler could not follow it
// because of a spread (spread_order.go).
package packer

import (
	"hash/fnv"
	"iter"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/offering"
)

// View is the cluster as the packer sees it.
type View struct {
	// Nodes exist or are on their way. Those that are leaving are left out.
	Nodes   []*Node
	Pools   []*Pool
	Daemons []Daemon
	// Namespaces holds the labels of each namespace.
	Namespaces map[string]labels.Set
}

// Node is a Node that exists or is on its way.
type Node struct {
	Name   string
	Labels labels.Labels
	Taints []corev1.Taint
	// Available is what no pod has requested. DaemonRequested is what daemons have; room is kept
	// for those that have yet to arrive.
	Available, DaemonRequested state.Resources
	// VolumeRoom is how many more volumes each CSI driver can attach. One not listed has no limit.
	VolumeRoom map[string]int32
	// Pods are the bound ones. It may be nil.
	Pods iter.Seq[*state.Pod]
	// Closed is set for a Node that takes no pods. Its own still count for topology.
	Closed bool
	// Starting is set for a Node that is not ready for pods yet.
	Starting bool
	// Outdated is set for a Node that has to go. A pod is moved there only from another such Node, as a last resort.
	Outdated bool
	// Transient is set for a Node that is likely to go soon. No pod is moved there to save money.
	Transient bool
	// Reserved counts, by [Pod.Group], the pods that the Node was launched for. That many pods are
	// placed on it even if they seem not to fit, so that no second Node is launched for them.
	Reserved map[string]int
	// ReservedUntil, unless it is zero, is the latest creation time of a pod that may use a reservation.
	ReservedUntil time.Time
}

// Pool is a source of new Nodes.
type Pool struct {
	Name   string
	Weight int32
	// Labels go on each Node beside the offering's.
	Labels    map[string]string
	Taints    []corev1.Taint
	Offerings []offering.Offering
	// Headroom is what the limits leave of each resource that has one.
	Headroom corev1.ResourceList
	// AboveFloor is how many healthy Nodes the pool can lose to consolidation. It is negative if the pool lacks
	// some, and nil if it has no floor.
	AboveFloor *int
	// Pods and Namespaces pick the pods that the pool serves. Nil picks all.
	Pods, Namespaces labels.Selector
	// Hold, unless it is empty, is why the pool launches nothing now.
	Hold string
	// FailedTypes and FailedZones count recent failures of the pool's machines. An offering with more of them is
	// bought only where none with fewer would do, or only a far dearer one.
	FailedTypes, FailedZones map[string]int
}

// Daemon is a DaemonSet.
type Daemon struct {
	// Pod has the namespace, labels and placement rules of its pods.
	Pod      *corev1.Pod
	Requests state.Resources
	// Anonymous is set where the labels are not known. No anti-affinity is taken to match.
	Anonymous bool
}

// Pod is a pod that needs a place.
type Pod struct {
	Object *corev1.Pod
	Info   *state.Pod
	// VolumeTopology has, for each volume that is not reachable from everywhere, the terms of
	// which the Node must meet one.
	VolumeTopology [][]corev1.NodeSelectorTerm
	// Volumes counts the volumes to attach, by CSI driver.
	Volumes map[string]int32
	// Prefer names a Node to try before the others.
	Prefer string
}

// NewPod returns a Pod without volumes.
func NewPod(pod *corev1.Pod) *Pod { return &Pod{Object: pod, Info: state.NewPod(pod)} }

// Group identifies the pod's controller and requests, so it is the same for the pod that replaces it.
func (p *Pod) Group() string {
	uid := p.Object.UID
	if owner := metav1.GetControllerOfNoCopy(p.Object); owner != nil {
		uid = owner.UID
	}
	var sum uint32
	for name, quantity := range p.Info.Requests().All() {
		hash := fnv.New32a()
		_, _ = hash.Write(strconv.AppendInt([]byte(name), quantity.MilliValue(), 10)) // A hash cannot fail.
		sum += hash.Sum32()
	}
	return string(uid) + "/" + strconv.FormatUint(uint64(sum), 36)
}

// Claim is a Node to launch. It becomes a NodeClaim.
type Claim struct {
	Pool string
	// Offering is the cheapest that will do, and of those the one in the zone with the fewest Nodes.
	Offering offering.Offering
	// Requirements, with the pool's own, admit Offering and its fallbacks. Each of those suits the
	// pods, and uses no more of the pool's limits, except that it may be dearer as far as those leave room.
	Requirements []corev1.NodeSelectorRequirement
	// Resources are the requests of the pods and daemons.
	Resources corev1.ResourceList
	Pods      []*Pod

	// fallbacks is nil in a finished plan.
	fallbacks *fallbacks
}

// Placement gives a pod a Node of the view.
type Placement struct {
	Pod  *Pod
	Node string
	// Reserved is set if the pod was counted against the Node's Reserved.
	Reserved bool
}

// Refusal is a pod that gets no place, and the reason in words.
type Refusal struct {
	Pod *Pod
	Why string
}

// Plan has each pod in exactly one of its lists.
type Plan struct {
	Placed  []Placement
	Claims  []Claim
	Refused []Refusal
}

// totalPrice is what the new Nodes cost for an hour.
func totalPrice(claims []Claim) float64 {
	var sum float64
	for i := range claims {
		sum += claims[i].Offering.Price
	}
	return sum
}
