package inventory

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/offering"
	"github.com/nodekeel/nodekeel/internal/packer"
	"github.com/nodekeel/nodekeel/internal/records"
)

// The reasons for which a pool is not Ready, beside [cluster.ReasonInvalidSpec].
const (
	ReasonNoOfferings  = "NoOfferings"
	ReasonCloudError   = "CloudError"
	ReasonLaunchFailed = "LaunchFailed"
)

// The reasons for which a pool stays below spec.minNodes, beside [ReasonNoOfferings].
const (
	ReasonLimitReached = "LimitReached"
	ReasonLaunchesHeld = "LaunchesHeld"
)

// Pool is a NodePool of this provider during one reconcile.
type Pool struct {
	*cluster.NodePool
	// Parsed is nil while the spec is invalid.
	Parsed *ParsedSpec
	// Selection has the offerings that the pool may buy. It is nil while there are none, or they are not known.
	Selection *offering.Selection
	// Image is what the template's image stands for. It is nil while that is not known, and never with a Selection.
	Image *records.ResolvedImage
	// Packer is the pool as the packer sees it, without its headroom.
	Packer packer.Pool
	// Windows is empty without windows, and while the spec is invalid.
	Windows WindowStates
	// NotReady is nil for a pool that is Ready.
	NotReady *kit.Outcome

	// Streak counts the failed launches of this generation of the spec. It outlasts the reconcile.
	// Package launch updates it, and sets the next two fields from it.
	Streak *disruption.Streak
	// OneAtATime means that launches keep failing, so the next launch is of a single Node.
	OneAtATime bool
	// SpecRefused means that the last launch failed because of the spec.
	SpecRefused bool
	// FloorHold is set by package launch while the back-off allows no launch for spec.minNodes, and says why.
	FloorHold string
	// Avoiding is set by package launch while some types or zones come last. It is a sentence that says why.
	Avoiding string
	// Shortage is set by package launch while the cloud has no capacity or quota for the pool. It only shows in
	// the status: the pool goes on removing Nodes, which may be what frees a quota.
	Shortage *kit.Outcome

	// BelowFloor is set by provisioning if it cannot launch the Nodes that spec.minNodes asks for.
	BelowFloor *kit.Outcome
	// RepairStopped is set by the repair step if too many Nodes are unhealthy. It is the condition's message.
	RepairStopped string

	scope kit.Scope
}

// Reason is why the pool is not Ready, or "".
func (p *Pool) Reason() string {
	if p.NotReady == nil {
		return ""
	}
	return p.NotReady.Reason
}

// IsStalled reports whether a person has to act before the pool is Ready again.
func (p *Pool) IsStalled() bool { return p.NotReady != nil && p.NotReady.Stalled }

// IsPaused reports whether the user has paused the pool.
func (p *Pool) IsPaused() bool { return cluster.IsSet(p, cluster.PausedAnnotation) }

// IsActive reports whether the pool may change its Nodes: it is valid, has offerings, and is neither paused
// nor deleted. A pool whose launches fail is still active.
func (p *Pool) IsActive() bool {
	return !p.IsPaused() && p.DeletionTimestamp == nil && (p.NotReady == nil || p.NotReady.Reason == ReasonLaunchFailed)
}

// HoldLaunches keeps the packer from planning new Nodes for the pool. The first explanation stands.
func (p *Pool) HoldLaunches(why string) { p.Packer.Hold = cmp.Or(p.Packer.Hold, why) }

func (p *Pool) disable(outcome *kit.Outcome) {
	p.NotReady = outcome
	p.HoldLaunches(outcome.Message)
}

// OwnerReference makes the pool the controller of a NodeClaim.
func (p *Pool) OwnerReference() metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: cluster.SchemeGroupVersion.String(), Kind: "NodePool", Name: p.Name, UID: p.UID, Controller: ptr.To(true)}
}

// ClaimLabels returns the labels of the pool's NodeClaims, in a new map.
func (p *Pool) ClaimLabels() map[string]string {
	claim := metav1.ObjectMeta{Labels: labels.Merge(p.Spec.Labels, labels.Set{cluster.NodePoolLabel: p.Name})}
	p.scope.CopyLabels(p, &claim)
	return claim.Labels
}

// NodeTaints returns a Node's lasting taints: those of its pool or NodeClaim, and those of the template.
// If both have a taint with the same key and effect, the template's is left out.
func NodeTaints(own []corev1.Taint, template *cluster.InstanceNode) []corev1.Taint {
	if template == nil {
		return own
	}
	return slices.Concat(own, WithoutTaints(template.Taints, own))
}

// WithoutTaints returns, in a new slice, the taints whose key and effect none of the unwanted ones has.
func WithoutTaints(taints, unwanted []corev1.Taint) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(taints), func(taint corev1.Taint) bool {
		return slices.ContainsFunc(unwanted, func(other corev1.Taint) bool { return other.MatchTaint(&taint) })
	})
}
