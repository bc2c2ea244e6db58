package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// NodePool launches the cheapest machines for pods that the scheduler cannot place, and removes the
// machines that are no longer needed.
//
// +genclient
// +genclient:nonNamespaced
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:scope=Cluster,categories=nodekeel,shortName=np
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name becomes a label value, so it can have at most 63 characters"
// +kubebuilder:printcolumn:name="Nodes",type=string,JSONPath=`.status.resources.nodes`
// +kubebuilder:printcolumn:name="CPU",type=string,JSONPath=`.status.resources.cpu`
// +kubebuilder:printcolumn:name="Memory",type=string,JSONPath=`.status.resources.memory`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.status.hourlyPrice`
// +kubebuilder:printcolumn:name="Weight",type=integer,JSONPath=`.spec.weight`,priority=1
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="At-Limit",type=string,JSONPath=`.status.conditions[?(@.type=="AtLimit")].status`
// +kubebuilder:printcolumn:name="Next-Window",type=string,JSONPath=`.status.nextWindow`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type NodePool struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes the Nodes that the pool may launch.
	// +kubebuilder:validation:XValidation:rule="(!has(oldSelf.provider) || size(oldSelf.provider) == 0) ? (!has(self.provider) || size(self.provider) == 0) : (has(self.provider) && self.provider == oldSelf.provider)",message="is immutable",fieldPath=".provider"
	Spec NodePoolSpec `json:"spec"`
	// Status is the size and health of the pool, as last observed.
	// +kubebuilder:default={"observedGeneration":-1}
	// +optional
	Status NodePoolStatus `json:"status,omitzero"`
}

// ResourceNodes counts Nodes in a NodePool's limits and status.
const ResourceNodes corev1.ResourceName = "nodes"

// ResourceHourlyPrice is the key in a NodePool's limits that caps what its machines cost an hour.
const ResourceHourlyPrice corev1.ResourceName = "hourlyPrice"

// ConditionBelowMinNodes is present, and True, while a NodePool cannot launch the Nodes that spec.minNodes asks for.
const ConditionBelowMinNodes = "BelowMinNodes"

// ConditionAtLimit is present, and True, while a NodePool's limits leave room for none of its offerings.
const ConditionAtLimit = "AtLimit"

// ConditionDisruptionWaiting is present, and True, while a NodePool's Nodes wait for a window, or outdated
// ones for room to be replaced, or something holds up a replacement that [ReplaceAnnotation] has asked for,
// or consolidation waits for launches to end, or rests.
const ConditionDisruptionWaiting = "DisruptionWaiting"

// NodePoolSpec describes the Nodes that a pool may launch.
type NodePoolSpec struct {
	// Provider names the cloud provider. If it is empty, the first provider whose controller sees the pool
	// owns it. It is immutable.
	// +kubebuilder:validation:MaxLength=63
	// +optional
	Provider string `json:"provider,omitempty"`
	// Weight is the pool's priority: a pod gets a Node from the pool with the highest weight that can serve
	// it. Among pools of equal weight, the price decides. The default is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	// +optional
	Weight int32 `json:"weight,omitempty"`
	// Limits cap the total capacity of the pool's Nodes, such as cpu and memory. The key "nodes" caps their
	// number, and "hourlyPrice" their cost. By default there is no limit. Any other key must be a resource
	// that some instance type has. Lowering a limit removes no Node, nor does a rise in prices.
	// Nodes that are being deleted count, except for a few whose drain is stuck.
	// +optional
	Limits corev1.ResourceList `json:"limits,omitempty"`
	// MinNodes is how many Nodes the pool keeps, with or without pods, as far as its limits allow. The default
	// is 0.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	// +optional
	MinNodes int32 `json:"minNodes,omitempty"`
	// PodSelector selects the pods that the pool launches Nodes for. The default is all pods.
	// +optional
	PodSelector *metav1.LabelSelector `json:"podSelector,omitempty"`
	// NamespaceSelector selects the namespaces of those pods. The default is all namespaces.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// Labels are set on every Node. An edit replaces the Nodes.
	// +kubebuilder:validation:MaxProperties=100
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Taints are set on every Node. An edit replaces the Nodes.
	// +kubebuilder:validation:MaxItems=64
	// +listType=atomic
	// +optional
	Taints []corev1.Taint `json:"taints,omitempty"`
	// StartupTaints are taints that another component, such as a CNI plugin, removes once it has set a Node
	// up. Pods need not tolerate them. An edit replaces the Nodes.
	// +kubebuilder:validation:MaxItems=63
	// +listType=atomic
	// +optional
	StartupTaints []corev1.Taint `json:"startupTaints,omitempty"`
	// Requirements restrict the offerings (an instance type in one zone, with one capacity type) by the
	// labels that their Nodes would have, such as node.kubernetes.io/instance-type,
	// topology.kubernetes.io/zone, kubernetes.io/arch and nodekeel.io/capacity-type. By default, any
	// on-demand offering that can run the image will do. Spot is used only if a requirement or the template
	// allows it.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	// +optional
	Requirements []corev1.NodeSelectorRequirement `json:"requirements,omitempty"`
	// InstanceNamespace is the namespace in which the Instances and their Secrets are created. An edit
	// replaces the Nodes.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	InstanceNamespace string `json:"instanceNamespace"`
	// Template describes the Instances. If it sets an instance type, zone, capacity type or Node labels,
	// those restrict the offerings. An edit of its labels, annotations, node or readinessGates is applied
	// to the existing Instances, and so is an edit of its tags if the provider can tag machines. An edit
	// that changes the machine replaces the Nodes.
	Template InstanceTemplateSpec `json:"template"`
	// Timeouts limit how long each stage of a new NodeClaim may take.
	// +optional
	Timeouts NodeClaimTimeouts `json:"timeouts,omitzero"`
	// Disruption says when Nodes are removed or replaced.
	// +optional
	Disruption Disruption `json:"disruption,omitzero"`
	// RollAfter is a time. Once it has come, the Nodes that are older count as drifted, and are replaced.
	// +optional
	RollAfter *metav1.Time `json:"rollAfter,omitempty"`
	// Repair says when unhealthy Nodes are replaced, whatever the consolidation policy.
	// +optional
	Repair Repair `json:"repair,omitzero"`
}

// ConsolidationPolicy says which Nodes a pool removes to save money.
//
// +kubebuilder:validation:Enum=WhenUnderused;WhenEmpty;Never;WhenEmptyOrUnderutilized
type ConsolidationPolicy string

// The consolidation policies.
const (
	// ConsolidateWhenUnderused removes empty Nodes, and Nodes whose pods fit on others or on a cheaper new
	// one.
	ConsolidateWhenUnderused ConsolidationPolicy = "WhenUnderused"
	// ConsolidateWhenEmpty removes only Nodes that run nothing but daemons.
	ConsolidateWhenEmpty ConsolidationPolicy = "WhenEmpty"
	// ConsolidateNever removes no Node to save money.
	ConsolidateNever ConsolidationPolicy = "Never"
	// ConsolidateWhenEmptyOrUnderutilized is Karpenter's name for [ConsolidateWhenUnderused].
	ConsolidateWhenEmptyOrUnderutilized ConsolidationPolicy = "WhenEmptyOrUnderutilized"
)

// Disruption says when a pool removes or replaces Nodes.
type Disruption struct {
	// Consolidation says which Nodes are removed to save money. WhenUnderused, the default, removes those
	// whose pods fit elsewhere or on a cheaper machine. WhenEmpty removes those that run only daemon pods.
	// Never removes none. Drifted and expired Nodes are replaced under every policy.
	// WhenEmptyOrUnderutilized means WhenUnderused.
	// +optional
	Consolidation ConsolidationPolicy `json:"consolidation,omitempty"`
	// SettleTime is how long a Node's pods must have stayed the same before it is consolidated.
	// The default is 5m. Never turns consolidation off.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|Never|([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4})$')",message="must be a duration in ms, s, m or h and below 100000h, such as 90s, 1h30m or 720h, or Never"
	// +optional
	SettleTime *metav1.Duration `json:"settleTime,omitempty"`
	// ExpireAfter is the age at which a Node is replaced, such as "720h". Without it, or with 0 or Never,
	// Nodes do not expire.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|Never|([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4})$')",message="must be a duration in ms, s, m or h and below 100000h, such as 90s, 1h30m or 720h, or Never"
	// +optional
	ExpireAfter *metav1.Duration `json:"expireAfter,omitempty"`
	// ForceAfter is how long a do-not-disrupt annotation, a PodDisruptionBudget or a budget of zero may
	// put off the replacement of one drifted or expired Node. After that, its pods are deleted with their
	// grace periods. Without it, or with 0, there is no limit. It never applies to consolidation.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]{1,5}([.][0-9]{1,9})?(ms|s|m|h)){1,4})$')",message="must be a duration in ms, s, m or h and below 100000h, such as 90s, 1h30m or 720h"
	// +optional
	ForceAfter *metav1.Duration `json:"forceAfter,omitempty"`
	// Budgets cap how many Nodes are disrupted at once. If several apply, the lowest counts. If none
	// applies, the cap is 10%.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Budgets []DisruptionBudget `json:"budgets,omitempty"`
	// Windows are the only times at which a disruption starts. A kind of disruption to which none applies
	// starts at any time. Launches, repair and interruptions never wait.
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	// +optional
	Windows []DisruptionWindow `json:"windows,omitempty"`
	// DryRun reports each disruption and its saving as an event and a metric, but disrupts and repairs
	// nothing. The pool still launches Nodes. The default is false.
	// +optional
	DryRun bool `json:"dryRun,omitempty"`
}

// DisruptionReason is why a pool removes a Node.
//
// +kubebuilder:validation:Enum=Empty;Underused;Drifted;Expired;Underutilized
type DisruptionReason string

// The reasons for a disruption.
const (
	DisruptionEmpty     DisruptionReason = "Empty"
	DisruptionUnderused DisruptionReason = "Underused"
	DisruptionDrifted   DisruptionReason = "Drifted"
	DisruptionExpired   DisruptionReason = "Expired"
	// DisruptionUnderutilized is Karpenter's name for [DisruptionUnderused].
	DisruptionUnderutilized DisruptionReason = "Underutilized"
)

// DisruptionBudget caps how many of a pool's Nodes are disrupted at once.
type DisruptionBudget struct {
	// Nodes is how many Nodes may be disrupted at once: a number, or a percentage of the pool that is
	// rounded up.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:Pattern=`^((100|[0-9]{1,2})%|1000000|[0-9]{1,6})$`
	// +kubebuilder:validation:XValidation:rule="type(self) != int || (self >= 0 && self <= 1000000)",message="must be from 0 to 1000000"
	Nodes intstr.IntOrString `json:"nodes"`
	// Reasons are the kinds of disruption that the budget applies to. The default is all. Underutilized
	// means Underused.
	// +kubebuilder:validation:MaxItems=5
	// +listType=set
	// +optional
	Reasons []DisruptionReason `json:"reasons,omitempty"`
}

// NodePoolStatus is what the controller last saw of a pool.
type NodePoolStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Resources is the total capacity of the pool's Nodes, including those still being launched, and their
	// number as "nodes".
	// +optional
	Resources corev1.ResourceList `json:"resources,omitempty"`
	// HourlyPrice is what the pool's Nodes cost an hour, including those being launched or deleted. It is
	// absent unless each has a price.
	// +optional
	HourlyPrice Price `json:"hourlyPrice,omitempty"`
	// NextWindow is when a window next opens. It is absent while every kind of disruption may start.
	// +optional
	NextWindow *metav1.Time `json:"nextWindow,omitempty"`
	// Conditions say whether the pool can launch Nodes (Ready), whether its limits are used up (AtLimit),
	// why it stays below spec.minNodes (BelowMinNodes), and whether too many Nodes are unhealthy to repair (RepairStopped).
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// NodePoolList is a list of NodePool objects.
//
// +kubebuilder:object:root=true
type NodePoolList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []NodePool `json:"items"`
}
