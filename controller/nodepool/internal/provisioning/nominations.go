package provisioning

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/internal/nomination"
	"github.com/nodekeel/nodekeel/internal/packer"
)

// stateLag is how long after a nomination its Node may still be missing from the state.
const stateLag = 3 * time.Second

// preferredNode names the Node that an earlier plan gave the pod. Planning the starting Nodes afresh would
// pack them worse, and would move pods whose Node is just being opened for them.
func (p *Provisioner) preferredNode(inv *inventory.Inventory, pod *corev1.Pod) string {
	if node, _ := nomination.Ours(pod); node != "" {
		if n, ok := inv.Snapshot.Node(node); ok && !inventory.IsLeaving(n) {
			return node
		}
	}
	if known := p.pending[pod.UID]; known != nil {
		if n, ok := inv.Snapshot.NodeClaim(known.claim); ok && inv.IsNew(n) {
			return n.Name()
		}
	}
	return ""
}

// isPreempting finds a nomination that looks like ours and is the scheduler's: it has cleared ours, and then
// chosen victims on the same Node.
func (p *Provisioner) isPreempting(ctx context.Context, inv *inventory.Inventory, pod *corev1.Pod) bool {
	n, ok := inv.Snapshot.Node(pod.Status.NominatedNodeName)
	if !ok || inventory.IsLeaving(n) {
		return false
	}
	for info := range n.Pods() {
		if !info.Terminating() {
			continue
		}
		var victim corev1.Pod
		if p.Workload.Get(ctx, info.Key(), &victim, client.UnsafeDisableDeepCopy) == nil && slices.ContainsFunc(victim.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.DisruptionTarget && c.Reason == corev1.PodReasonPreemptionByScheduler
		}) {
			return true
		}
	}
	return false
}

// sharePlan remembers each pending pod's NodeClaim, and passes those that are starting on to the Nominator.
// Launched has the names of the plan's new NodeClaims, which are empty for any that was not created.
func (p *Provisioner) sharePlan(inv *inventory.Inventory, plan packer.Plan, launched []string) {
	for _, known := range p.pending {
		known.claim = ""
	}
	starting, apart := nomination.Plan{}, nomination.Apart{}
	assign := func(pod *packer.Pod, claim string, isStarting bool) {
		if known := p.pending[pod.Object.UID]; known != nil {
			if known.claim = claim; isStarting && !p.DisableNominations {
				starting[claim] = append(starting[claim], pod.Info)
				apart.Add(claim, pod.Object, pod.Info)
			}
		}
	}
	for _, placed := range plan.Placed {
		if n, ok := inv.Snapshot.Node(placed.Node); ok && n.Claim() != nil {
			assign(placed.Pod, n.Claim().Name, !n.Initialized())
		}
	}
	for i, name := range launched {
		for _, pod := range plan.Claims[i].Pods {
			assign(pod, name, name != "")
		}
	}
	p.Nominator.SetApart(starting, apart)
	if !schedulerCanStray(plan) {
		starting = nil
	}
	p.Nominator.SetPlan(starting)
}

// schedulerCanStray is false if the plan has only one Node, or only replicas of one pod. The scheduler then
// fills the Nodes as planned by itself, and a write for each pod would be wasted.
func schedulerCanStray(plan packer.Plan) bool {
	var pods []*packer.Pod
	nodes := sets.New[string]()
	for _, placed := range plan.Placed {
		pods = append(pods, placed.Pod)
		nodes.Insert(placed.Node)
	}
	for i := range plan.Claims {
		pods = append(pods, plan.Claims[i].Pods...)
	}
	if len(nodes)+len(plan.Claims) < 2 || len(pods) == 0 {
		return false
	}
	group := pods[0].Group()
	return slices.ContainsFunc(pods, func(pod *packer.Pod) bool { return pod.Group() != group })
}

// withdrawNominations takes back those of ours that would hold room for nothing: the Node is gone or leaving, or
// the scheduler has had its time and the pod is planned elsewhere. The scheduler does not clear them all.
func (p *Provisioner) withdrawNominations(ctx context.Context, inv *inventory.Inventory, pods []*corev1.Pod) {
	var obsolete []*corev1.Pod
	for _, pod := range pods {
		node, at := nomination.Ours(pod)
		if node == "" {
			continue
		}
		var keep bool
		switch n, ok := inv.Snapshot.Node(node); {
		case !ok || !n.Registered():
			keep = inv.WaitsFor(at.Add(stateLag))
		case inventory.IsLeaving(n):
		case n.Claim() == nil: // It is another provider's.
			keep = true
		default:
			known := p.pending[pod.UID]
			keep = inv.WaitsFor(inv.NewUntil(n.Claim())) || inv.IsNew(n) || known != nil && known.claim == n.Claim().Name
		}
		if !keep {
			obsolete = append(obsolete, pod)
		}
	}
	inv.WakeAt(p.Nominator.Withdraw(ctx, obsolete))
}
