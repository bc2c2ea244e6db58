// Package provisioning launches the cheapest Nodes for the pods that fit on no Node that exists or is starting.
package provisioning

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/launch"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/metrics"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/scheduling"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/disruption"
	"github.com/nodekeel/nodekeel/internal/nomination"
	"github.com/nodekeel/nodekeel/internal/offering"
	"github.com/nodekeel/nodekeel/internal/packer"
	"github.com/nodekeel/nodekeel/internal/records"
)

const (
	// livePageSize bounds the memory of a list from the API server, whose pods are not trimmed.
	livePageSize = 500
	// How many pods a second, and how many at once, are told of their place.
	placementEventRate, placementEventBurst = 1, 50
)

// Disruptions is what provisioning has to know about the removal of Nodes.
type Disruptions interface {
	// WillEvict reports whether a pod of a leaving Node is expected to be evicted. If a plan has chosen an
	// existing Node for the pod, destination names it.
	WillEvict(n *state.Node, pod *state.Pod) (destination string, evicted bool)
	// WasConsolidated reports whether consolidation has just evicted this pod, or one like it.
	WasConsolidated(pod *packer.Pod) bool
}

// Provisioner launches Nodes for pods. Its durations are described in the controller's Options.
type Provisioner struct {
	Workload    inventory.Client
	State       *state.Cluster
	Catalog     *offering.Catalog
	Pods        *scheduling.PodReader
	Views       *scheduling.ViewBuilder
	Launcher    *launch.Launcher
	Disruptions Disruptions
	Nominator   *nomination.Nominator
	// Recorder gets the events on pools, and PodRecorder those on pods, which are in the workload cluster.
	Recorder, PodRecorder record.EventRecorder
	Metrics               *metrics.Metrics
	Clock                 clock.PassiveClock

	BatchIdle, BatchMax, BurstMax, NominationPeriod, FailureBackoff, RegretPeriod time.Duration
	DisableNominations                                                            bool

	batch   batch
	solver  packer.Solver
	pending pendingPods
	// placementEvents limits the events that tell pods of their place.
	placementEvents *rate.Limiter
}

// Provision plans for the pods that need a Node, once their batch has closed, and launches the planned Nodes.
// It returns those pods, so that consolidation can leave room for them.
func (p *Provisioner) Provision(ctx context.Context, inv *inventory.Inventory) (waiting []*packer.Pod, err error) {
	// The snapshot is taken before the pending pods are listed, so no pod counts both as bound and as pending.
	inv.Refresh()
	unbound, err := p.podsToPlan(ctx, inv)
	if err != nil {
		return nil, err
	}
	if len(inv.Pools) == 0 {
		p.pending = nil
		p.Metrics.SetPendingPods(0, 0)
		p.sharePlan(inv, packer.Plan{}, nil)
		p.withdrawNominations(ctx, inv, unbound)
		return nil, nil
	}
	pending, refused, err := p.plannablePods(ctx, inv, unbound)
	if err != nil {
		return nil, err
	}
	displaced, err := p.displacedPods(ctx, inv)
	if err != nil {
		return nil, err
	}
	waiting = slices.Concat(pending, displaced)
	if p.awaitsMorePods(inv.Timer) {
		return waiting, nil
	}
	p.batch = batch{}
	plan, waiting, err := p.planForLivePods(ctx, inv, waiting)
	if err != nil {
		return nil, err
	}
	p.reportPlacements(inv, plan.Placed)
	refused += p.reportRefusals(inv, plan.Refused)
	p.Metrics.SetPendingPods(p.pending.countTried()-refused, refused)
	plan.Claims = launch.WithinBackoff(inv, p.Launcher.Backoff.WithoutUncounted(inv, plan.Claims))
	launched, err := p.launch(ctx, inv, plan.Claims)
	p.sharePlan(inv, plan, launched)
	p.withdrawNominations(ctx, inv, unbound)
	return waiting, err
}

// plannablePods returns the pods that can be planned for, and counts the unschedulable ones among the others.
func (p *Provisioner) plannablePods(ctx context.Context, inv *inventory.Inventory, pods []*corev1.Pod) (plannable []*packer.Pod, refused int, err error) {
	var news arrivals
	p.pending, news = p.pending.update(pods)
	p.batch.add(news, inv.Now)
	for _, pod := range pods {
		switch described, err := p.describe(ctx, inv, p.Pods, pod, p.pending[pod.UID].infoOf(pod)); {
		case scheduling.IsUnplannable(err):
			if p.pending.tried(pod) != nil {
				p.pending.reportRefused(p.PodRecorder, pod, err.Error())
				refused++
			}
		case err != nil:
			return nil, 0, err
		default:
			plannable = append(plannable, described)
		}
	}
	return plannable, refused, nil
}

// describe returns a pending pod as the packer needs it. See [scheduling.IsUnplannable] for the errors.
func (p *Provisioner) describe(ctx context.Context, inv *inventory.Inventory, reader *scheduling.PodReader, pod *corev1.Pod, info *state.Pod) (*packer.Pod, error) {
	described, err := reader.Describe(ctx, pod, info, false)
	if err != nil {
		return nil, err
	}
	described.Prefer = p.preferredNode(inv, pod)
	return described, p.pending.checkMisses(pod, inv.Timer, p.FailureBackoff)
}

// displacedPods returns the pods of leaving Nodes that their controllers will create again after the drain.
// It leaves out those of a stuck Node, since they may never be evicted.
func (p *Provisioner) displacedPods(ctx context.Context, inv *inventory.Inventory) (pods []*packer.Pod, err error) {
	for n := range inv.Snapshot.Nodes() {
		if n.Claim() == nil || !inventory.IsLeaving(n) || inv.IsStuck(n) {
			continue
		}
		displaced, err := p.Pods.Displaced(ctx, n, p.Disruptions.WillEvict)
		if err != nil {
			return nil, err
		}
		pods = append(pods, displaced...)
	}
	return pods, nil
}

// planForLivePods plans again and again, until the API server confirms every pod that a machine would be
// bought for: the cache may still show a pod that has been bound or deleted. It returns the pods that are left.
func (p *Provisioner) planForLivePods(ctx context.Context, inv *inventory.Inventory, pods []*packer.Pod) (packer.Plan, []*packer.Pod, error) {
	// live has the API server's answers by spec.nodeName, which is empty for the pending pods.
	live := map[string]sets.Set[types.UID]{}
	for len(pods) > 0 {
		view, err := p.Views.Build(ctx, inv, pods)
		if err != nil {
			return packer.Plan{}, nil, err
		}
		lingering, err := p.lingeringNodes(ctx, inv, pods)
		if err != nil {
			return packer.Plan{}, nil, err
		}
		start := p.Clock.Now()
		plan := solveBeside(&p.solver, lingering, view, pods)
		p.Metrics.ObservePlanning("provisioning", p.Clock.Since(start))
		plan.Claims = inPoolsThatLackRoom(inv, plan)
		for _, claim := range plan.Claims {
			for _, pod := range claim.Pods {
				if node := pod.Object.Spec.NodeName; live[node] == nil {
					if live[node], err = p.listLivePods(ctx, node); err != nil {
						return packer.Plan{}, nil, err
					}
				}
			}
		}
		planned := len(pods)
		pods = slices.DeleteFunc(pods, func(pod *packer.Pod) bool {
			uids, listed := live[pod.Object.Spec.NodeName]
			return listed && !uids.Has(pod.Object.UID)
		})
		if len(pods) == planned {
			return plan, pods, nil
		}
	}
	return packer.Plan{}, nil, nil
}

// listLivePods asks the API server for the unfinished pods of a Node, or for the pending pods if the name is empty.
func (p *Provisioner) listLivePods(ctx context.Context, node string) (sets.Set[types.UID], error) {
	uids := sets.New[types.UID]()
	for next := ""; ; {
		var list corev1.PodList
		if err := p.Workload.Live.List(ctx, &list, client.MatchingFields{"spec.nodeName": node}, client.Limit(livePageSize), client.Continue(next)); err != nil {
			return nil, fmt.Errorf("listing the pods with spec.nodeName %q: %w", node, err)
		}
		for i := range list.Items {
			if pod := &list.Items[i]; scheduling.IsPending(pod) || scheduling.IsUntried(pod) || (node != "" && !disruption.IsFinished(pod)) {
				uids.Insert(pod.UID)
			}
		}
		if next = list.Continue; next == "" {
			return uids, nil
		}
	}
}

// reportPlacements keeps the Nodes on which pods should fit from being removed, and tells the pods.
func (p *Provisioner) reportPlacements(inv *inventory.Inventory, placements []packer.Placement) {
	nominated := map[string]bool{}
	for _, placed := range placements {
		n, ok := inv.Snapshot.Node(placed.Node)
		if !ok {
			continue
		}
		if !nominated[placed.Node] {
			nominated[placed.Node] = true
			p.State.Nominate(n, inv.Now.Add(p.NominationPeriod))
		}
		if claim := n.Claim(); claim != nil && inventory.IsInitialized(claim) {
			inv.WaitsFor(inv.NewUntil(claim)) // The Node's reservations end then, and the pod may need another Node.
			if placed.Reserved {
				p.pending.countMiss(placed.Pod.Object, n, inv.Now)
			}
		}
		if p.shouldTell(placed.Pod.Object, inv.Now) {
			p.PodRecorder.Eventf(placed.Pod.Object, corev1.EventTypeNormal, reasonNominated, "The pod should fit on %s, so no further Node is launched for it", placed.Node)
		}
	}
}

// shouldTell reports whether the pod gets an event about its place. Of a large batch only the first pods do,
// since an event for each would cost more requests than the launches.
func (p *Provisioner) shouldTell(pod *corev1.Pod, now time.Time) bool {
	if p.placementEvents == nil {
		p.placementEvents = rate.NewLimiter(placementEventRate, placementEventBurst)
	}
	return p.pending.isUntold(pod) && p.placementEvents.AllowN(now, 1)
}

// reportRefusals tells the pending pods why they get no Node, and counts them.
func (p *Provisioner) reportRefusals(inv *inventory.Inventory, refusals []packer.Refusal) (pending int) {
	for _, refusal := range refusals {
		if p.pending.tried(refusal.Pod.Object) != nil {
			p.pending.reportRefused(p.PodRecorder, refusal.Pod.Object, refusal.Why)
			pending++
		}
	}
	if len(refusals) > 0 {
		p.wakeForOfferings(inv)
	}
	return pending
}

// wakeForOfferings asks for a reconcile when an offering may be available again, new or cheaper. No event says so.
func (p *Provisioner) wakeForOfferings(inv *inventory.Inventory) {
	inv.WakeAt(p.Catalog.NextRelease())
	inv.WakeAt(inv.Now.Add(offering.RefreshPeriod))
}

// launch returns the name of each planned Node's NodeClaim, or "" if that was not created.
func (p *Provisioner) launch(ctx context.Context, inv *inventory.Inventory, planned []packer.Claim) (names []string, err error) {
	claims := make([]*cluster.NodeClaim, len(planned))
	for i := range planned {
		claims[i] = p.Launcher.NewClaim(inv, &planned[i])
		// Consolidation expected these pods to fit elsewhere, and was wrong. Keep it from removing this Node in turn.
		if slices.ContainsFunc(planned[i].Pods, p.Disruptions.WasConsolidated) {
			records.KeepUntil.Set(claims[i], inv.Now.Add(p.RegretPeriod))
		}
	}
	created, err := p.Launcher.Create(ctx, inv, claims, "Pending")
	names = make([]string, len(claims))
	for i, claim := range claims {
		if !created[i] {
			continue
		}
		names[i] = claim.Name
		pool, pods, o := inv.Pool(planned[i].Pool), planned[i].Pods, planned[i].Offering
		p.Recorder.Eventf(pool.NodePool, corev1.EventTypeNormal, "Launching",
			"Created NodeClaim %s for %d pods; its cheapest offering is %s at %.4g an hour", claim.Name, len(pods), o.Key, o.Price)
		for _, pod := range pods {
			if p.shouldTell(pod.Object, inv.Now) {
				p.PodRecorder.Eventf(pod.Object, corev1.EventTypeNormal, reasonNominated, "NodePool %s is launching NodeClaim %s for the pod", pool.Name, claim.Name)
			}
		}
	}
	return names, err
}
