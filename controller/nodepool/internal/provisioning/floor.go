package provisioning

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/packer"
)

// KeepFloors launches Nodes in the pools that have fewer than spec.minNodes, and sets the BelowFloor of those that
// stay so. It comes after [Provisioner.Provision], because the Nodes that are launched for pods count too.
func (p *Provisioner) KeepFloors(ctx context.Context, inv *inventory.Inventory) error {
	var errs []error
	for _, pool := range inv.Pools {
		if pool.Spec.MinNodes > 0 && pool.DeletionTimestamp == nil {
			errs = append(errs, p.keepFloor(ctx, inv, pool))
		}
	}
	return errors.Join(errs...)
}

func (p *Provisioner) keepFloor(ctx context.Context, inv *inventory.Inventory, pool *inventory.Pool) error {
	inv.Refresh()
	nodes, starting := countForFloor(inv, pool)
	missing := int(pool.Spec.MinNodes) - nodes
	if missing <= 0 {
		return nil
	}
	staysBelow := func(reason, why string) {
		pool.BelowFloor = kit.Waiting(reason, "The pool has %d of the %d Nodes of spec.minNodes, and launches no more for now: %s", nodes, pool.Spec.MinNodes, why)
	}
	if hold := cmp.Or(pool.Packer.Hold, pool.FloorHold); hold != "" {
		staysBelow(inventory.ReasonLaunchesHeld, hold)
		return nil
	}
	if pool.OneAtATime && starting > 0 {
		staysBelow(inventory.ReasonLaunchesHeld, "it tries one Node at a time")
		return nil
	}
	if pool.OneAtATime {
		missing = 1
	}
	view, err := p.Views.Build(ctx, inv, nil)
	if err != nil {
		return err
	}
	planned, shortfall := packer.FillFloor(view, pool.Name, missing)
	// The pods of an open batch may fill the floor. After a create with an unknown outcome, so may that NodeClaim.
	if !p.batch.first.IsZero() || !p.Launcher.InSync() {
		nodes += len(planned)
	} else {
		var launched int
		launched, err = p.launchForFloor(ctx, inv, pool, planned)
		nodes += launched
	}
	if shortfall != nil {
		reason := inventory.ReasonNoOfferings
		if shortfall.Limited {
			reason = inventory.ReasonLimitReached
		}
		staysBelow(reason, shortfall.Why)
		p.wakeForOfferings(inv)
	}
	return err
}

// countForFloor counts the Nodes that the pool has or is launching. One that is tainted for a disruption counts
// until it is deleted: the disruption keeps the floor itself, and the cache may still show a taint that is off again.
func countForFloor(inv *inventory.Inventory, pool *inventory.Pool) (nodes, starting int) {
	for n := range inv.Snapshot.Nodes() {
		if inv.PoolOf(n) != pool || n.Deleting() || inventory.HasFailed(n.Claim()) || awaitsRepair(inv, pool, n) {
			continue
		}
		nodes++
		if inv.IsStarting(n.Claim()) {
			starting++
		}
	}
	return nodes, starting
}

// awaitsRepair reports whether the Node has been unhealthy for half of the time after which repair removes it. Its
// replacement then has the other half to become ready, and repair never has to wait for one.
func awaitsRepair(inv *inventory.Inventory, pool *inventory.Pool, n *state.Node) bool {
	claim := n.Claim()
	if pool.Parsed == nil || pool.Spec.Repair.Disabled || pool.RepairStopped != "" || pool.Spec.Disruption.DryRun ||
		!inventory.IsInitialized(claim) || !inventory.IsUnhealthy(n) || n.Paused() || inventory.IsPaused(claim) {
		return false
	}
	return !inv.WaitsFor(inventory.UnhealthyCondition(claim).LastTransitionTime.Add(pool.Parsed.Repair.UnhealthyAfter / 2))
}

func (p *Provisioner) launchForFloor(ctx context.Context, inv *inventory.Inventory, pool *inventory.Pool, planned []packer.Claim) (launched int, err error) {
	planned = p.Launcher.Backoff.WithoutUncounted(inv, planned)
	claims := make([]*cluster.NodeClaim, len(planned))
	for i := range planned {
		claims[i] = p.Launcher.NewClaim(inv, &planned[i])
	}
	created, err := p.Launcher.Create(ctx, inv, claims, "MinNodes")
	for i, claim := range claims {
		if o := &planned[i].Offering; created[i] {
			launched++
			p.Recorder.Eventf(pool.NodePool, corev1.EventTypeNormal, "Launching",
				"Created NodeClaim %s for spec.minNodes; its cheapest offering is %s at %.4g an hour", claim.Name, o.Key, o.Price)
		}
	}
	if err != nil {
		err = fmt.Errorf("launching for spec.minNodes of NodePool %s: %w", pool.Name, err)
	}
	return launched, err
}
