package nodepool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/record"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/metrics"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/scheduling"
	"github.com/nodekeel/nodekeel/internal/kit"
	"github.com/nodekeel/nodekeel/internal/offering"
	"github.com/nodekeel/nodekeel/internal/price"
	"github.com/nodekeel/nodekeel/internal/records"
)

// statusWriter stores what a reconcile has found out about the pools. It ignores conflicts, since the write
// that caused one brings another reconcile.
type statusWriter struct {
	provider   string
	pools      *kit.Writer[*cluster.NodePool, cluster.NodePoolStatus]
	forecaster *scheduling.Forecaster
	recorder   record.EventRecorder
	metrics    *metrics.Metrics
	// waiting says what a pool's disruptions wait for, or returns nil.
	waiting func(*inventory.Pool) *kit.Outcome
}

func (w *statusWriter) write(ctx context.Context, inv *inventory.Inventory) error {
	inv.Refresh()
	usage := w.forecaster.Usage(ctx, inv)
	var errs []error
	for _, pool := range inv.Pools {
		draft := w.pools.Edit(pool.NodePool)
		records.LaunchBackoff.Set(draft.Object, pool.Streak.Record())
		if pool.Image != nil {
			pool.Image.StoreOn(draft.Object)
		}
		errs = append(errs, kit.IgnoreStale(draft.SaveMetadata(ctx)))
		draft.Object.Status.Resources = resourcesOf(usage[pool])
		draft.Object.Status.HourlyPrice = w.reportPrice(inv, pool, usage[pool].Price)
		draft.Object.Status.NextWindow = nil
		if next := pool.Windows.Summary().Next; !next.IsZero() {
			draft.Object.Status.NextWindow = &metav1.Time{Time: next}
		}
		setConditions(conditionsOf(draft, inv.Timer), pool, usage[pool])
		conditionsOf(draft, inv.Timer).SetOrRemove(cluster.ConditionDisruptionWaiting, w.waiting(pool))
		errs = append(errs, w.saveStatus(ctx, draft))
	}
	for _, np := range inv.OtherProvidersPools {
		errs = append(errs, w.reportUnknownProvider(ctx, inv.Timer, np))
	}
	return errors.Join(errs...)
}

func (w *statusWriter) writeOutage(ctx context.Context, timer *inventory.Timer, pools []*cluster.NodePool, outage *kit.Outcome) error {
	var errs []error
	for _, np := range pools {
		draft := w.pools.Edit(np)
		conditionsOf(draft, timer).Summarize(outage)
		errs = append(errs, w.saveStatus(ctx, draft))
	}
	return errors.Join(errs...)
}

type poolDraft = kit.Draft[*cluster.NodePool, cluster.NodePoolStatus]

func conditionsOf(draft *poolDraft, timer *inventory.Timer) kit.Conditions {
	return kit.Conditions{List: &draft.Object.Status.Conditions, Stored: draft.Stored.Status.Conditions, Generation: draft.Object.Generation, Now: timer.Now}
}

// saveStatus stores the status, and records an event for each problem that it did not show before.
func (w *statusWriter) saveStatus(ctx context.Context, draft *poolDraft) error {
	draft.Object.Status.ObservedGeneration = draft.Object.Generation
	changed := kit.ChangedConditions(draft.Stored.Status.Conditions, draft.Object.Status.Conditions)
	if err := draft.SaveStatus(ctx); err != nil {
		return kit.IgnoreStale(err)
	}
	for _, c := range changed {
		// Each failed launch has had an event of its own.
		if c.Type == cluster.ConditionRepairStopped || c.Type == cluster.ConditionReady && c.Status == metav1.ConditionFalse && c.Reason != inventory.ReasonLaunchFailed {
			w.recorder.Event(draft.Stored, corev1.EventTypeWarning, c.Reason, c.Message)
		}
	}
	return nil
}

// reportUnknownProvider stalls another provider's pool if no controller has written its status in time, as
// after a typo in the provider's name.
func (w *statusWriter) reportUnknownProvider(ctx context.Context, timer *inventory.Timer, np *cluster.NodePool) error {
	provider := cmp.Or(cluster.ProviderOf(np, np.Spec.Provider), np.Spec.Template.Spec.Provider, w.provider)
	if strings.EqualFold(provider, w.provider) && np.Spec.Provider == "" || len(np.Status.Conditions) > 0 || timer.WaitsFor(np.CreationTimestamp.Add(kit.ProviderWait)) {
		return nil
	}
	draft := w.pools.Edit(np)
	conditionsOf(draft, timer).Summarize(kit.UnknownProvider(fmt.Sprintf("The pool's provider is %q", provider), w.provider))
	return w.saveStatus(ctx, draft)
}

// reportPrice sets the pool's metric, and returns the price for its status. Neither shows a partial sum.
func (w *statusWriter) reportPrice(inv *inventory.Inventory, pool *inventory.Pool, sum price.Sum) cluster.Price {
	if sum.Partial || sum.Known == 0 && !inv.HasPrices {
		w.metrics.Price.DeleteLabelValues(pool.Name)
		return ""
	}
	w.metrics.Price.WithLabelValues(pool.Name).Set(sum.Known.Float())
	return sum.Price()
}

// resourcesOf lists Nodes, CPU and memory even if the pool has none, so that kubectl shows a zero.
func resourcesOf(used *scheduling.Usage) corev1.ResourceList {
	list := used.Capacity.List()
	for _, name := range []corev1.ResourceName{cluster.ResourceNodes, corev1.ResourceCPU, corev1.ResourceMemory} {
		list[name] = used.Capacity.Get(name)
	}
	return list
}

func setConditions(conditions kit.Conditions, pool *inventory.Pool, used *scheduling.Usage) {
	switch windowErr := pool.Windows.Summary().Err; {
	case pool.NotReady != nil:
		conditions.Summarize(pool.NotReady)
	case pool.Shortage != nil:
		conditions.Summarize(pool.Shortage)
	case windowErr != nil:
		conditions.Summarize(kit.Stalled(cluster.ReasonInvalidSpec,
			"%v; until that is corrected, the pool launches and repairs, but starts no disruption that the window applies to", windowErr))
	case pool.Selection.Unlisted != "" || pool.Avoiding != "":
		conditions.SetReady(cluster.ConditionReady, "The pool has offerings to launch. "+strings.TrimSpace(pool.Selection.Unlisted+" "+pool.Avoiding))
	default:
		conditions.SetReady(cluster.ConditionReady, "The pool has offerings to launch")
	}
	if pool.SpecRefused {
		conditions.Set(cluster.ConditionStalled, metav1.ConditionTrue, cluster.ReasonInvalidSpec, pool.NotReady.Message)
	}
	setIf := func(holds bool, conditionType, reason, message string) {
		if holds {
			conditions.Set(conditionType, metav1.ConditionTrue, reason, message)
		} else {
			conditions.Remove(conditionType)
		}
	}
	offerings := pool.Packer.Offerings
	atLimit := len(offerings) > 0 && !slices.ContainsFunc(offerings, func(o offering.Offering) bool { return fitsHeadroom(&o, used.Headroom) })
	setIf(pool.RepairStopped != "", cluster.ConditionRepairStopped, "TooManyUnhealthy", pool.RepairStopped)
	setIf(pool.IsPaused(), cluster.ConditionPaused, "Paused", "No Node is launched or removed until "+cluster.PausedAnnotation+" is taken off")
	conditions.SetOrRemove(cluster.ConditionBelowMinNodes, pool.BelowFloor)
	setIf(atLimit, cluster.ConditionAtLimit, inventory.ReasonLimitReached, describeLimits(offerings, used.Headroom))
}

// describeLimits names the limits that the cheapest offering would exceed.
func describeLimits(offerings []offering.Offering, headroom corev1.ResourceList) string {
	var names []string
	for name, room := range headroom {
		if len(offerings) > 0 && exceeds(&offerings[0], name, room) {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	return "Any further Node would exceed spec.limits (" + strings.Join(names, ", ") + "); raise them to launch more"
}

func fitsHeadroom(o *offering.Offering, headroom corev1.ResourceList) bool {
	for name, room := range headroom {
		if exceeds(o, name, room) {
			return false
		}
	}
	return true
}

// exceeds reports whether the offering needs more than one limit leaves.
func exceeds(o *offering.Offering, limit corev1.ResourceName, room resource.Quantity) bool {
	switch limit {
	case cluster.ResourceNodes:
		return room.CmpInt64(1) < 0
	case cluster.ResourceHourlyPrice:
		return price.Of(o.Price) > price.OfLimit(room)
	}
	size := o.Capacity[limit]
	return size.Sign() > 0 && size.Cmp(room) > 0
}
