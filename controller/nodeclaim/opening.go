package nodeclaim

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/nomination"
)

// nominatorFinder returns the Nominator of the NodePool controller that serves the NodeClaim, or nil if
// that controller does not run in this manager.
type nominatorFinder func(*cluster.NodeClaim) *nomination.Nominator

// prepareToOpen reports whether the Node is to lose the unregistered taint now, and if so nominates the pods
// that are planned for it. The scheduler would clear their nominations if anything else still kept them off,
// so the taint stays for a while on a Node that is not ready for them. It also stays, with a value that only
// those pods tolerate, on a Node that is reserved for them. Node is as it is about to be written.
func (r registrar) prepareToOpen(ctx context.Context, s *reconcileScope, node *corev1.Node) (open bool) {
	nominator := r.findNominator(s.claim)
	if nominator == nil {
		return true
	}
	hasStartupTaint := slices.ContainsFunc(disruption.StartupTaints(node, s.instance.Spec.Node), func(taint corev1.Taint) bool { return !isUnregistered(taint) })
	closedAnyway := hasStartupTaint || !disruption.IsReady(node)
	if closedAnyway || missingResources(node, s.claim) != nil {
		if s.wakeup.WaitsFor(nominator.KeepClosedUntil(s.claim.Name, node), s.now) {
			return false
		}
	} else if r.hasTimeToSpare(s) {
		if taint, retryAt := nominator.Reserve(ctx, s.claim.Name, node); s.wakeup.WaitsFor(retryAt, s.now) {
			*unregisteredTaint(node) = taint
			return false
		}
	}
	if !closedAnyway {
		nominator.Nominate(ctx, s.claim.Name, node)
	}
	return true
}

// hasTimeToSpare is false once half of the time to become Initialized is gone. A reserved Node runs pods and is not
// Initialized, so a short timeout would otherwise have it deleted.
func (r registrar) hasTimeToSpare(s *reconcileScope) bool {
	due, timeout, _ := r.deadlines.deadline(s, waitingIn(cluster.ConditionInitialized, reasonStartupTaints, ""))
	return s.now.Before(due.Add(-timeout / 2))
}

// unregisteredTaint is for a Node that has that taint.
func unregisteredTaint(node *corev1.Node) *corev1.Taint {
	return &node.Spec.Taints[slices.IndexFunc(node.Spec.Taints, isUnregistered)]
}
