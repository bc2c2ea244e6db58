package nodepool

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	ctrlcluster "sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/nodekeel/nodekeel/internal/kit"
)

// Options tune a [Controller]. The zero value works.
type Options struct {
	// Workload is the cluster that has the Nodes and pods, if that is not the manager's. Add it to the manager
	// yourself. While it cannot be reached, no Node is launched, repaired or removed.
	Workload ctrlcluster.Cluster
	// Namespace, if set, leaves out the NodePools that have another spec.instanceNamespace.
	Namespace string
	// Selector, if set, leaves out the NodePools that it does not match. A NodeClaim gets from its pool
	// the labels that it names.
	Selector labels.Selector

	// BatchIdle is how long no new pod must have become unschedulable before Nodes are launched.
	// The default is 1s.
	BatchIdle time.Duration
	// BatchMax is the longest that a steady flow of pods delays a launch. The default is 10s.
	BatchMax time.Duration
	// BurstMax is the longest that a launch waits for the end of a burst, in which unschedulable pods are created
	// faster than the scheduler tries them. The default is 30s, or BatchMax if that is set.
	BurstMax time.Duration
	// NominationPeriod is how long the scheduler is given to bind pods to a Node that is ready for
	// them. The default is 20s.
	NominationPeriod time.Duration
	// DisableNominations leaves the choice among new Nodes to the scheduler, which packs less tightly than
	// the plan. By default each pod's status.nominatedNodeName is set just before its planned Node opens, and
	// a Node is reserved for its pods while replicas that avoid them wait for another. That needs the NodeClaim
	// controller in the same manager, and the right to patch pods/status and, for a reservation, pods.
	DisableNominations bool
	// FailureBackoff is how long a pool waits after a failed launch, doubling up to 64 times that,
	// and a Node after a disruption that was backed out. The default is 30s.
	FailureBackoff time.Duration
	// DisruptionPeriod is the least time between two searches for Nodes to remove. The default is 10s.
	DisruptionPeriod time.Duration
	// RepairPeriod is the least time between two rounds of repair in one pool, and before the first.
	// The default is 30s.
	RepairPeriod time.Duration
	// TaintDelay is the time between tainting a Node and the last check of its pods, in which bindings
	// that were under way arrive. The default is 2s.
	TaintDelay time.Duration
	// RegretPeriod is how long a Node is safe from consolidation if it had to be launched for pods
	// that a consolidation had just moved. The default is 24h.
	RegretPeriod time.Duration

	// SchedulerNames are the schedulers that follow kube-scheduler's rules. The default is
	// default-scheduler alone. Pods of others launch nothing and are not moved.
	SchedulerNames []string
	// Workers is how many NodeClaims are created at once. The default is 8.
	Workers int

	// Clock is the real one by default.
	Clock clock.WithTicker
	// Logger is the manager's by default.
	Logger logr.Logger
	// Registerer gets the metrics. With nil there are none.
	Registerer prometheus.Registerer
	// Recorder gets the events. With nil each goes to the cluster of its object.
	Recorder record.EventRecorder
}

func (o Options) scope() kit.Scope { return kit.Scope{Namespace: o.Namespace, Selector: o.Selector} }

func (o Options) withDefaults() (Options, error) {
	burstMax := cmp.Or(o.BatchMax, 30*time.Second)
	err := errors.Join(
		o.scope().Check(),
		kit.DefaultOption("Options.BatchIdle", &o.BatchIdle, time.Second),
		kit.DefaultOption("Options.BatchMax", &o.BatchMax, 10*time.Second),
		kit.DefaultOption("Options.BurstMax", &o.BurstMax, burstMax),
		kit.DefaultOption("Options.NominationPeriod", &o.NominationPeriod, 20*time.Second),
		kit.DefaultOption("Options.FailureBackoff", &o.FailureBackoff, 30*time.Second),
		kit.DefaultOption("Options.DisruptionPeriod", &o.DisruptionPeriod, 10*time.Second),
		kit.DefaultOption("Options.RepairPeriod", &o.RepairPeriod, 30*time.Second),
		kit.DefaultOption("Options.TaintDelay", &o.TaintDelay, 2*time.Second),
		kit.DefaultOption("Options.RegretPeriod", &o.RegretPeriod, 24*time.Hour),
		kit.DefaultOption("Options.Workers", &o.Workers, 8),
	)
	if o.SchedulerNames = slices.Clone(o.SchedulerNames); len(o.SchedulerNames) == 0 {
		o.SchedulerNames = []string{corev1.DefaultSchedulerName}
	}
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	return o, err
}
