package provisioning

import (
	"context"
	"slices"

	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/packer"
	"github.com/nodekeel/nodekeel/internal/surge"
)

// lingeringNodes returns the leaving Nodes that have pods which wait for a successor, closed and with only those pods.
// A view leaves such Nodes out. But these pods stay until their successors are Ready, so the scheduler counts
// them for the successors' spread and anti-affinity.
func (p *Provisioner) lingeringNodes(ctx context.Context, inv *inventory.Inventory, planned []*packer.Pod) (nodes []*packer.Node, _ error) {
	if !slices.ContainsFunc(planned, mayBeSuccessor) {
		return nil, nil
	}
	for n := range inv.Snapshot.Nodes() {
		if !inventory.IsLeaving(n) {
			continue
		}
		var waiting []*state.Pod
		for info := range n.Pods() {
			pod, err := p.Pods.Get(ctx, info)
			if err != nil {
				return nil, err
			}
			if pod != nil && surge.IsUnderWay(pod) {
				waiting = append(waiting, info)
			}
		}
		if len(waiting) > 0 {
			nodes = append(nodes, &packer.Node{Name: n.Name(), Labels: n.Labels(), Taints: n.Taints(), Pods: slices.Values(waiting), Closed: true})
		}
	}
	return nodes, nil
}

func mayBeSuccessor(pod *packer.Pod) bool {
	return pod.Object.Spec.NodeName == "" && surge.IsWanted(pod.Object)
}

// solveBeside plans as if the lingering Nodes stayed, unless that leaves more pods without a place. A successor that
// can run only once the old pod has gone should find its Node waiting then.
func solveBeside(solver *packer.Solver, lingering []*packer.Node, view *packer.View, pods []*packer.Pod) packer.Plan {
	if len(lingering) == 0 {
		return solver.Solve(view, pods)
	}
	whole := *view
	whole.Nodes = slices.Concat(view.Nodes, lingering)
	plan := solver.Solve(&whole, pods)
	if len(plan.Refused) > 0 {
		if without := solver.Solve(view, pods); len(without.Refused) < len(plan.Refused) {
			return without
		}
	}
	return plan
}
