package deprovisioning

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/claimsync"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/metrics"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/scheduling"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/offering"
	"github.com/nodekeel/nodekeel/internal/packer"
)

// Disrupter searches for Nodes to remove or replace, and hands them to the [Queue].
type Disrupter struct {
	Workload client.Reader
	Catalog  *offering.Catalog
	Pods     *scheduling.PodReader
	Views    *scheduling.ViewBuilder
	Claims   *claimsync.Writer
	Queue    *Queue
	Recorder record.EventRecorder
	Metrics  *metrics.Metrics
	Clock    clock.PassiveClock
	// Period is the least time between two searches.
	Period time.Duration

	last     searchInputs
	steering steering
	patience patience
	growth   growth
	peaks    peaks
	surges   surgeForecast
	// reported has the events of the last search, so that the next does not repeat them.
	reported sets.Set[string]
	// waiting is by pool name.
	waiting map[string]*kit.Outcome
}

// searchInputs is what one search depended on. A search is expensive, and is repeated only if some of this has changed.
type searchInputs struct {
	at time.Time
	// recheckAt is when time alone changes the result, or zero.
	recheckAt time.Time
	// unconsolidatedAt changes with the Nodes, their pods, the pools' specs and the PodDisruptionBudgets.
	unconsolidatedAt time.Time
	stuckNodes       int
	movingPods       bool
	pools            map[types.UID]poolHealth
}

// poolHealth is what decides, beside its spec, which of a pool's Nodes may go.
type poolHealth struct {
	reason, avoiding                         string
	stalled, held, backingOff, repairStopped bool
}

func searchInputsOf(inv *inventory.Inventory) searchInputs {
	s := searchInputs{at: inv.Now, unconsolidatedAt: inv.Snapshot.UnconsolidatedAt(), stuckNodes: inv.StuckCount(), pools: map[types.UID]poolHealth{}}
	for _, p := range inv.Pools {
		s.pools[p.UID] = poolHealth{p.Reason(), p.Avoiding, p.IsStalled(), p.Packer.Hold != "", p.Streak.Ongoing(), p.RepairStopped != ""}
	}
	return s
}

// Disrupt makes a search if one is due. Waiting are the pods that need a Node, for which it leaves room.
func (d *Disrupter) Disrupt(ctx context.Context, inv *inventory.Inventory, waiting []*packer.Pod) error {
	if len(inv.Pools) == 0 {
		// The NodeClaims of a deleted pool may live on, and must not stay marked as outdated.
		d.last, d.reported, d.waiting, d.steering, d.patience, d.growth = searchInputs{}, nil, nil, steering{}, patience{}, nil
		return d.updateRecords(ctx, &rules{inv: inv}, nil, nil)
	}
	inv.Refresh()
	current := searchInputsOf(inv)
	current.movingPods = d.Queue.isMovingPods()
	unchanged := current.unconsolidatedAt.Equal(d.last.unconsolidatedAt) && current.stuckNodes == d.last.stuckNodes &&
		current.movingPods == d.last.movingPods && maps.Equal(current.pools, d.last.pools)
	if !unchanged {
		d.last.recheckAt = inv.Now // The search stays due even if the change is undone before it runs.
	}
	if d.last.recheckAt.IsZero() || inv.WaitsFor(d.last.recheckAt) || inv.WaitsFor(d.last.at.Add(d.Period)) {
		return nil
	}
	r := &rules{inv: inv}
	err := d.search(ctx, r, waiting)
	if err != nil {
		r.recheck.At(inv.Now)
	}
	for _, pool := range inv.Pools {
		r.notYet(pool.Windows.Summary().Wake)
	}
	r.notYet(d.Catalog.NextRelease()) // A cheaper replacement may be available again then.
	current.recheckAt, current.movingPods = r.recheck.Next, d.steering.moving
	d.last = current
	inv.WakeAt(d.last.recheckAt)
	return err
}

func (d *Disrupter) search(ctx context.Context, r *rules, waiting []*packer.Pod) error {
	start := d.Clock.Now()
	pdbs, err := loadPDBs(ctx, d.Workload, d.surges.at(ctx, d.Queue.Workload.Live, r))
	if err != nil {
		return err
	}
	finder := candidateFinder{rules: r, workload: d.Workload, pods: d.Pods, pdbs: pdbs, counts: countNodes(r.inv), onlySettled: d.patience.isOver(r)}
	d.peaks.update(finder.counts)
	finder.growing = d.growth.update(r)
	found, err := finder.find(ctx, d.Queue)
	if err != nil {
		return err
	}
	r.inv.Search = &inventory.Search{Candidates: found.list, Blocked: found.blocked, KeptRoom: len(d.Queue.transit.byGroup) > 0}
	planned, dryRun, err := d.plan(ctx, r, found, waiting)
	if err != nil {
		return err
	}
	d.Metrics.ObservePlanning("disruption", d.Clock.Since(start))
	moving := d.Queue.isMovingPods() || slices.ContainsFunc(planned.Commands, func(c packer.Command) bool { return c.Reason == cluster.DisruptionUnderused })
	d.steering.update(found, &planned, d.Queue, moving)
	d.patience.update(r, found, &planned, moving, len(finder.growing) > 0)
	maps.Copy(found.blocked, planned.Blocked)
	maps.Copy(found.blocked, dryRun.Blocked)
	d.report(r.inv, found.blocked, dryRun.Commands)
	d.waiting = r.findWaiting(found, planned.Blocked)
	return errors.Join(
		d.updateRecords(ctx, r, found.postponed, awaitingTurn(r, found.list, planned.Commands)),
		d.Queue.start(ctx, r.inv, planned.Commands))
}

// plan has the packer choose among the candidates. Pools in a dry run are planned apart, so that no real
// decision counts on theirs.
func (d *Disrupter) plan(ctx context.Context, r *rules, found *candidates, waiting []*packer.Pod) (planned, dryRun packer.Disruption, err error) {
	if len(found.list) == 0 {
		return planned, dryRun, nil
	}
	if waiting, err = d.Queue.transit.addTo(ctx, r, d.Pods, waiting); err != nil {
		return planned, dryRun, err
	}
	inv, pods := r.inv, slices.Clone(waiting)
	var active, dry []*packer.Candidate
	for _, c := range found.list {
		pods = append(pods, c.Pods...)
		if inv.Pool(c.Pool).Spec.Disruption.DryRun {
			dry = append(dry, c)
		} else {
			active = append(active, c)
		}
	}
	view, err := d.Views.Build(ctx, inv, pods)
	if err != nil {
		return planned, dryRun, err
	}
	r.showFloors(view)
	transient := found.transient
	if d.Queue.isMovingPods() {
		transient = transient.Union(d.steering.stillLater(found))
	}
	for _, node := range view.Nodes {
		n, _ := inv.Snapshot.Node(node.Name)
		node.Transient = transient.Has(node.Name)
		if pool := inv.PoolOf(n); pool != nil {
			node.Outdated = pool.IsActive() && r.openOutdatedReason(pool, n) != ""
			node.Closed = node.Closed || !node.Starting && inventory.IsUnhealthy(n)
		}
	}
	return packer.Consolidate(view, waiting, active, found.budgets), packer.Consolidate(view, waiting, dry, found.budgets), nil
}

// report records an event for each blocked Node and each decision of a dry run, unless the last search did.
func (d *Disrupter) report(inv *inventory.Inventory, blocked map[string]string, dryRun []packer.Command) {
	before := d.reported
	d.reported = sets.New[string]()
	isNew := func(event string) bool {
		d.reported.Insert(event)
		return !before.Has(event)
	}
	for name, why := range blocked {
		if n, ok := inv.Snapshot.Node(name); ok && isNew(name+why) {
			d.Recorder.Eventf(n.Claim(), corev1.EventTypeNormal, reasonBlocked, "Node %s stays: %s", name, why)
		}
	}
	savings := map[string]float64{}
	for i := range dryRun {
		c := &dryRun[i]
		pool, message := inv.Pool(c.Nodes[0].Pool), "Would "+summarize(c)
		savings[pool.Name] += c.Saving()
		if !isNew(message) {
			continue
		}
		d.Recorder.Event(pool.NodePool, corev1.EventTypeNormal, reasonDryRun, message)
		for _, candidate := range c.Nodes {
			// The recorder merges and drops events when one object has many, so each NodeClaim gets its own.
			if n, ok := inv.Snapshot.Node(candidate.Node); ok {
				d.Recorder.Event(n.Claim(), corev1.EventTypeNormal, reasonDryRun, message)
			}
			d.Metrics.CountDisruption(candidate.Pool, string(c.Reason), "dry_run")
		}
	}
	for _, pool := range inv.Pools {
		if pool.Spec.Disruption.DryRun {
			d.Metrics.DryRunSaving.WithLabelValues(pool.Name).Set(savings[pool.Name])
		} else {
			d.Metrics.DryRunSaving.DeleteLabelValues(pool.Name)
		}
	}
}

// summarize puts a command into words that follow "will" or "would".
func summarize(c *packer.Command) string {
	var nodes, offerings []string
	pods := 0
	for _, n := range c.Nodes {
		nodes, pods = append(nodes, n.Node), pods+len(n.Pods)
	}
	for i := range c.Claims {
		offerings = append(offerings, c.Claims[i].Offering.String())
	}
	slices.Sort(nodes)
	action := "remove " + strings.Join(nodes, ", ")
	if len(offerings) > 0 {
		action = "replace " + strings.Join(nodes, ", ") + " with " + strings.Join(offerings, ", ")
	}
	return fmt.Sprintf("%s (%s), moving %d pods and saving %.4g an hour", action, c.Reason, pods, c.Saving())
}
