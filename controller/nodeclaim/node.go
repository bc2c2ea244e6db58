package nodeclaim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/kit/managed"
	"github.com/nodekeel/nodekeel/internal/records"
)

// registrar gives a NodeClaim's Node its labels and taints.
type registrar struct {
	// allNodes is the cache, except for a separate workload cluster, whose watch may have stopped unnoticed.
	allNodes  client.Reader
	nodes     kit.Client[*corev1.Node]
	deadlines deadlines
	recorder  record.EventRecorder
	// poolsRepairAbsentNodes is false if the embedder has set a timeout for all NodeClaims.
	poolsRepairAbsentNodes bool
	// hasWorkloadOption means that Options.Workload is set.
	hasWorkloadOption bool
	findNominator     nominatorFinder
}

func (c *Controller) registrar() registrar {
	cached, live := c.nodeClients()
	r := registrar{cached, managed.Client[corev1.Node](cached, live), c.deadlines(), c.opts.Recorder, c.opts.AbsentNodeTimeout == 0, c.opts.Workload != nil, c.findNominator}
	if r.hasWorkloadOption {
		r.allNodes = live
	}
	return r
}

// register returns nil once the Node has what the NodeClaim asks for. It takes the Node from the
// Instance's status, by UID, because names and provider IDs are reused.
func (r registrar) register(ctx context.Context, s *reconcileScope) error {
	if err := findNode(ctx, s); err != nil {
		return err
	}
	if s.node == nil {
		return r.awaitNode(ctx, s)
	}
	s.claim.Status.NodeName = s.node.Name
	if s.node.DeletionTimestamp != nil {
		return ended(reasonNodeDeleted, "The Node %s is being deleted, and the claim with it.", s.node.Name)
	}
	if !belongsTo(s.node, s.claim) || !controllerutil.ContainsFinalizer(s.node, Finalizer) || slices.ContainsFunc(s.node.Spec.Taints, isUnregistered) {
		if err := r.setUpNode(ctx, s); errors.Is(err, errNeedLive) || errors.Is(err, kit.ErrStale) {
			return err
		} else if err != nil {
			o := waitingIn(cluster.ConditionRegistered, reasonWaitingForNode, "Giving the Node %s its labels and taints: %v", s.node.Name, err)
			o.noDeadline = wasInitialized(s.claim) // A Node that has been in use is not given up over a failed write.
			return o.retryAfter(err)
		}
	}
	s.conditions().Set(cluster.ConditionRegistered, metav1.ConditionTrue, cluster.ConditionRegistered, fmt.Sprintf("The Node %s has the claim's labels and taints.", s.node.Name))
	return nil
}

func findNode(ctx context.Context, s *reconcileScope) error {
	status := &s.instance.Status
	if status.NodeName == "" {
		return nil
	}
	node := &corev1.Node{}
	err := s.nodes.Get(ctx, client.ObjectKey{Name: status.NodeName}, node)
	switch {
	case err == nil && node.UID == status.NodeUID:
		if patched := s.state.patchedNode; patched != nil && kit.IsNewer(patched, node) {
			s.node = patched
		} else {
			s.node, s.state.patchedNode = node, nil
		}
	case !s.live:
		return errNeedLive
	case client.IgnoreNotFound(err) != nil:
		return fmt.Errorf("reading the Node: %w", err)
	}
	return nil
}

func (r registrar) awaitNode(ctx context.Context, s *reconcileScope) error {
	o := waitingIn(cluster.ConditionRegistered, reasonWaitingForNode, "The machine's Node has not joined yet.")
	switch {
	case r.mayReadWrongCluster(s.instance):
		o.Message = fmt.Sprintf("The Instance's Node %s is not in the cluster that this controller reads. If this lasts, check Options.Workload.", s.instance.Status.NodeName)
		o.Reason, o.noDeadline = reasonNodeAbsent, true
	case s.claim.Status.NodeName != "":
		o.Reason, o.Message = reasonNodeAbsent, fmt.Sprintf("The Node %s is gone, and has not registered again. Restart its kubelet, or delete the claim.", s.claim.Status.NodeName)
		// A pool replaces its own NodeClaims, and stops when so many are absent that new machines would not help.
		o.noDeadline = wasInitialized(s.claim) && isOfPool(s.claim) && r.poolsRepairAbsentNodes
	case wasInitialized(s.claim):
		// After a restore, kubelets may take any time to find the new cluster.
		o.Reason, o.Message, o.noDeadline = reasonNodeAbsent, "The claim was restored, and its Node has not registered again.", true
	}
	if due, _, _ := r.deadlines.deadline(s, o); !s.live || o.noDeadline || s.now.Before(due) {
		return o
	}
	// The deadline is about to delete the NodeClaim. After an outage, its Node can be Ready before the
	// Instance's status names it, so look for that Node first.
	var nodes corev1.NodeList
	if err := r.allNodes.List(ctx, &nodes, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Nodes: %w", err)
	}
	for i := range nodes.Items {
		if node := &nodes.Items[i]; node.Spec.ProviderID != "" && node.Spec.ProviderID == s.claim.Status.ProviderID && disruption.IsReady(node) {
			o.noDeadline = true
			s.wakeup.At(s.now.Add(maxRetry))
		}
	}
	return o
}

// mayReadWrongCluster is for a Node that was not found. It reports whether the instance controller sees that
// Node, and either controller has a workload cluster.
func (r registrar) mayReadWrongCluster(instance *cluster.Instance) bool {
	health := meta.FindStatusCondition(instance.Status.Conditions, cluster.ConditionNodeHealthy)
	return health != nil && health.Reason != reasonNodeAbsent && health.Reason != cluster.ReasonWaitingForNode &&
		(r.hasWorkloadOption || records.Machine.Get(instance).Workload != "")
}

// setUpNode sets labels, taints and the finalizer, in one write. That also lifts the taint that kept pods off,
// unless the Node has to wait for its nominations.
func (r registrar) setUpNode(ctx context.Context, s *reconcileScope) error {
	want, node := cmp.Or(s.instance.Spec.Node, &cluster.InstanceNode{}), s.node.DeepCopy()
	unguarded := claimNameOf(node) != s.claim.Name && !slices.ContainsFunc(node.Spec.Taints, isUnregistered)
	if unguarded && !s.live {
		return errNeedLive // Acting twice on a stale Node would bring back startup taints that someone has removed.
	}
	node.Labels = labels.Merge(node.Labels, labels.Merge(records.OwnerLabels(s.instance), want.Labels))
	others := slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return hasTaint(want.Taints, taint) })
	node.Spec.Taints = slices.Concat(others, want.Taints)
	if slices.ContainsFunc(node.Spec.Taints, isUnregistered) {
		if r.prepareToOpen(ctx, s, node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isUnregistered)
		} else if belongsTo(s.node, s.claim) && controllerutil.ContainsFinalizer(s.node, Finalizer) && unregisteredTaint(node).Value == unregisteredTaint(s.node).Value {
			return nil // An earlier reconcile has written the rest.
		}
	}
	if unguarded && !wasInitialized(s.claim) {
		// The kubelet has registered none of the taints, so add the startup taints too. On a machine that
		// was set up before, nobody would remove them again.
		node.Spec.Taints = slices.DeleteFunc(mergeTaints(node.Spec.Taints, want.StartupTaints), isUnregistered)
	}
	controllerutil.AddFinalizer(node, Finalizer)
	records.ClaimID.Set(node, records.ClaimID.Get(s.claim))
	node, err := kit.PatchNode(ctx, r.nodes, component, s.node, node)
	if err != nil {
		return kit.AsStale(err)
	}
	s.node, s.state.patchedNode = node, node
	if unguarded {
		r.recorder.Eventf(s.claim, corev1.EventTypeWarning, "UnguardedNode",
			"The Node %s joined without the taint %s, so pods could land before its labels and taints. Start the kubelet with --register-with-taints={{ .Node.KubeletTaints }}.", node.Name, cluster.UnregisteredTaint)
	}
	return nil
}
