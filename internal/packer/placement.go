package packer

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/offering"
)

// host is what a Node and an offering have in common.
type host struct {
	name   string
	labels labels.Labels
	// volumeLabels are what a volume's topology is matched against.
	volumeLabels labels.Labels
	taints       []corev1.Taint
	daemons      []*daemon
}

// unnamed stands for the name of a Node to come. It is no valid name, so no rule can ask for it.
const unnamed = "(new)"

// isPerNode reports whether each Node has a value of its own for the label.
func isPerNode(key string) bool { return key == corev1.LabelHostname || key == cluster.InstanceLabel }

// futureLabels adds the labels that a Node to come will get beside its offering's: the hostname, the
// deprecated ones and, for volumes, those of its CSI drivers, each of which has a zone key of its own.
type futureLabels struct {
	known   labels.Labels
	volumes bool
}

func (f *futureLabels) Lookup(key string) (string, bool) {
	if value, ok := f.known.Lookup(key); ok {
		return value, true
	}
	if successor, ok := offering.Successor(key); ok {
		return f.known.Lookup(successor)
	}
	switch {
	case isPerNode(key):
		return unnamed, true
	case f.volumes && strings.HasSuffix(key, "/zone"):
		return f.known.Lookup(corev1.LabelTopologyZone)
	case f.volumes && strings.HasSuffix(key, "/region"):
		return f.known.Lookup(corev1.LabelTopologyRegion)
	}
	return "", false
}

func (f *futureLabels) Has(key string) bool {
	_, ok := f.Lookup(key)
	return ok
}

func (f *futureLabels) Get(key string) string {
	value, _ := f.Lookup(key)
	return value
}

func futureHost(known labels.Labels, taints []corev1.Taint) host {
	return host{name: unnamed, labels: &futureLabels{known, false}, volumeLabels: &futureLabels{known, true}, taints: taints}
}

// nodeTerms are alternatives. A term that is empty or malformed matches nothing, as in the scheduler.
type nodeTerms []nodeTerm

type nodeTerm struct {
	labels labels.Selector
	fields []corev1.NodeSelectorRequirement
}

func parseTerms(terms []corev1.NodeSelectorTerm) nodeTerms {
	parsed := nodeTerms{}
	for _, term := range terms {
		selector, err := offering.Selector(term.MatchExpressions)
		if err == nil && len(term.MatchExpressions)+len(term.MatchFields) > 0 {
			parsed = append(parsed, nodeTerm{selector, term.MatchFields})
		}
	}
	return parsed
}

func (t nodeTerms) match(name string, set labels.Labels) bool {
	return slices.ContainsFunc(t, func(term nodeTerm) bool {
		for _, field := range term.fields { // The only field is metadata.name.
			if slices.Contains(field.Values, name) != (field.Operator == corev1.NodeSelectorOpIn) {
				return false
			}
		}
		return term.labels.Matches(set)
	})
}

// weightedTerm is a term of a preferred node affinity. The weights of a pod's terms add up to 1.
type weightedTerm struct {
	weight float64
	term   nodeTerms
}

// placement holds the rules that depend on a host alone, and not on the other pods.
type placement struct {
	id          int
	selector    map[string]string
	affinity    nodeTerms // nil: none
	preferred   []weightedTerm
	volumes     []nodeTerms
	tolerations []corev1.Toleration
	ports       []state.HostPort
	// extended names the extended resources that it requests, by which it may ask for an opt-in type.
	extended []corev1.ResourceName

	onNode          []hostFit // by Node
	onOption        []hostFit // by option
	penaltyOnOption []float64
}

// hostFit is the first rule that a host fails, or admitted. A higher value means that it came closer.
type hostFit uint8

const (
	unchecked hostFit = iota
	taintNotTolerated
	selectorMismatch
	volumeUnreachable
	portTaken
	admitted
)

func requiredNodeAffinity(pod *corev1.Pod) *corev1.NodeSelector {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	return nil
}

func (m *model) placementOf(p *Pod) *placement {
	spec, affinity, key := &p.Object.Spec, requiredNodeAffinity(p.Object), &m.key
	key.reset()
	key.number(int64(len(spec.NodeSelector)))
	if len(spec.NodeSelector) > 0 {
		for _, name := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
			key.text(name)
			key.text(spec.NodeSelector[name])
		}
	}
	if affinity != nil {
		key.text("affinity")
		key.message(affinity)
	}
	var preferred []corev1.PreferredSchedulingTerm
	if spec.Affinity != nil && spec.Affinity.NodeAffinity != nil {
		preferred = spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	}
	for i := range preferred {
		key.text("preferred")
		key.message(&preferred[i])
	}
	for i := range spec.Tolerations {
		if !isForReservedNode(spec.Tolerations[i]) {
			key.text("toleration")
			key.message(&spec.Tolerations[i])
		}
	}
	for _, terms := range p.VolumeTopology {
		key.text("volume")
		key.message(&corev1.NodeSelector{NodeSelectorTerms: terms})
	}
	for _, port := range p.Info.HostPorts() {
		key.text("port")
		key.text(port.IP)
		key.text(string(port.Protocol))
		key.number(int64(port.Port))
	}
	var extended []corev1.ResourceName
	for _, name := range m.resources[fixedDims:] {
		if strings.Contains(string(name), "/") && p.Info.Requests().Milli(name) > 0 {
			extended = append(extended, name)
			key.text("extended")
			key.text(string(name))
		}
	}
	return intern(m.placements, *key, func() *placement {
		rules := &placement{id: len(m.placements), selector: spec.NodeSelector, ports: p.Info.HostPorts(), extended: extended}
		rules.tolerations = slices.DeleteFunc(slices.Clone(spec.Tolerations), isForReservedNode)
		if affinity != nil {
			rules.affinity = parseTerms(affinity.NodeSelectorTerms)
		}
		rules.preferred = parsePreferredTerms(preferred)
		for _, terms := range p.VolumeTopology {
			rules.volumes = append(rules.volumes, parseTerms(terms))
		}
		return rules
	})
}

// isForReservedNode finds the toleration that let a pod onto its Node before that opened. It differs from Node to
// Node and stays on the pod, so it would split replicas into as many classes.
func isForReservedNode(t corev1.Toleration) bool {
	return t.Key == cluster.UnregisteredTaint && t.Value != ""
}

func (p *placement) selects(h *host) bool {
	for key, wanted := range p.selector {
		if value, ok := h.labels.Lookup(key); !ok || value != wanted {
			return false
		}
	}
	return p.affinity == nil || p.affinity.match(h.name, h.labels)
}

// untoleratedTaint returns the first taint that keeps the pod off, or nil.
func (p *placement) untoleratedTaint(taints []corev1.Taint) *corev1.Taint {
	for i := range taints {
		taint := &taints[i]
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !slices.ContainsFunc(p.tolerations, func(t corev1.Toleration) bool {
			return t.ToleratesTaint(logr.Discard(), taint, true)
		}) {
			return taint
		}
	}
	return nil
}

func (p *placement) fitOn(h *host) hostFit {
	switch {
	case p.untoleratedTaint(h.taints) != nil:
		return taintNotTolerated
	case !p.selects(h):
		return selectorMismatch
	case slices.ContainsFunc(p.volumes, func(t nodeTerms) bool { return !t.match(h.name, h.volumeLabels) }):
		return volumeUnreachable
	case len(p.ports) > 0 && slices.ContainsFunc(h.daemons, func(d *daemon) bool { return portsConflict(p.ports, d.placement.ports) }):
		return portTaken
	}
	return admitted
}

func (m *model) admits(p *placement, n *node) bool {
	if p.onNode == nil {
		p.onNode = make([]hostFit, len(m.nodes))
	}
	if p.onNode[n.index] == unchecked {
		p.onNode[n.index] = p.fitOn(&n.host)
	}
	return p.onNode[n.index] == admitted
}

func (m *model) optionFits(p *placement) []hostFit {
	if p.onOption == nil {
		p.onOption = make([]hostFit, len(m.options))
		onPool := make([]hostFit, len(m.pools))
		for i, pool := range m.pools {
			onPool[i] = m.poolFit(p, pool)
		}
		for i := range m.options {
			if p.onOption[i] = onPool[m.options[i].pool.index]; p.onOption[i] == unchecked {
				p.onOption[i] = p.fitOn(m.options[i].host())
			}
			if o := &m.options[i]; p.onOption[i] == admitted && o.offering.OptIn != nil && !p.asksFor(o) {
				p.onOption[i] = notAskedFor
			}
		}
	}
	return p.onOption
}

// asksFor reports whether a pod that accepts an option of an opt-in type also asks for it.
func (p *placement) asksFor(o *option) bool {
	optIn := o.offering.OptIn
	for key := range p.selector {
		if optIn.AskedByLabel(key) {
			return true
		}
	}
	return slices.ContainsFunc(p.extended, optIn.AskedByResource) ||
		slices.ContainsFunc(p.affinity, func(term nodeTerm) bool {
			return optIn.AskedBySelector(term.labels) && term.labels.Matches(o.host().labels)
		})
}

func portsConflict(a, b []state.HostPort) bool {
	return slices.ContainsFunc(a, func(port state.HostPort) bool { return slices.ContainsFunc(b, port.Conflicts) })
}
