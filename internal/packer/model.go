package packer

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekeel/nodekeel/informer/state"
)

// model is a view and its pods in the form that is quick to search, with the changes made so far.
type model struct {
	view *View
	// A vector has one element for each of resources, and then one for each of drivers.
	resources []corev1.ResourceName
	drivers   []string

	nodes  []*node // in the order in which they are offered pods
	byName map[string]*node
	// base and free hold each Node's vector in turn: its room before any change, and now.
	base, free vector
	pools      []*pool
	options    []option // by falling pool weight, then cheapest first
	daemons    []*daemon
	classOf    map[*Pod]*class
	nodesIn    map[poolZone]int

	key          signature
	placements   map[string]*placement
	relations    map[string]*relations
	scopes       map[string]*scope
	masks        map[string]*mask
	sites        map[string][]*site
	fronts       map[string][]int
	counters     map[counterKey]*counter
	selectors    *selectorIndex
	topologyKeys []*topologyKey

	listHasLabel   map[listLabel]bool
	scratchDaemons []*daemon

	// skipStarting keeps pods from Nodes that are still starting, and skipOutdated from outdated ones.
	skipStarting, skipOutdated bool
	// maxPenalty has the classes that get a new Node rather than one of the view with a higher penalty.
	maxPenalty map[*class]float64
	undo       []func()
	// refined counts the steps of all searches for patterns. No rollback undoes it.
	refined int
}

type node struct {
	host
	view  *Node
	index int
	// free is its part of the model's table.
	free vector
	// ports has the host ports of the pods that the plan places here, and bound those of the bound pods, once boundKnown.
	ports, bound []state.HostPort
	boundKnown   bool
	// countedBy has the counters that count its bound pods, once for each pod.
	countedBy []*counter
	received  int
	gone      bool
}

func (n *node) boundPods() iter.Seq[*state.Pod] {
	if n.view.Pods == nil {
		return func(func(*state.Pod) bool) {}
	}
	return n.view.Pods
}

type daemon struct {
	name      string
	identity  identity
	placement *placement
	requests  vector
	avoided   []*selector
	anonymous bool
}

func newModel(view *View, pods []*Pod, d demand) *model {
	m := newModelOfHosts(view, pods, d)
	m.addPods(pods)
	return m
}

// newModelOfHosts returns a model that can take further counters, and then needs addPods.
func newModelOfHosts(view *View, pods []*Pod, d demand) *model {
	m := &model{
		view: view, byName: make(map[string]*node, len(view.Nodes)), classOf: make(map[*Pod]*class, len(pods)),
		placements: map[string]*placement{}, relations: map[string]*relations{}, scopes: map[string]*scope{},
		masks: map[string]*mask{}, sites: map[string][]*site{}, fronts: map[string][]int{},
		counters: map[counterKey]*counter{}, listHasLabel: map[listLabel]bool{},
		nodesIn: map[poolZone]int{}, selectors: newSelectorIndex(view.Namespaces),
	}
	m.chooseDimensions(pods)
	m.addDaemons()
	m.addNodes()
	m.addPools()
	m.addOptions(d)
	m.addInverseCounters()
	return m
}

func (m *model) addPods(pods []*Pod) {
	m.classify(pods)
	m.countBoundPods()
}

func (m *model) chooseDimensions(pods []*Pod) {
	m.resources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}
	for _, p := range pods {
		for name := range p.Info.Requests().All() {
			if !slices.Contains(m.resources, name) {
				m.resources = append(m.resources, name)
			}
		}
		for driver := range p.Volumes {
			if !slices.Contains(m.drivers, driver) {
				m.drivers = append(m.drivers, driver)
			}
		}
	}
	slices.Sort(m.resources[fixedDims:])
	slices.Sort(m.drivers)
}

func (m *model) newVector() vector { return make(vector, len(m.resources)+len(m.drivers)) }

func (m *model) setResources(v vector, r state.Resources) vector {
	for d, name := range m.resources {
		v[d] = min(max(r.Milli(name), 0), unlimited)
	}
	return v
}

func (m *model) setVolumes(v vector, counts map[string]int32, absent int64) {
	for i, driver := range m.drivers {
		v[len(m.resources)+i] = absent
		if count, ok := counts[driver]; ok {
			v[len(m.resources)+i] = max(int64(count), 0) * unit
		}
	}
}

func (m *model) addDaemons() {
	for _, d := range m.view.Daemons {
		p := NewPod(d.Pod)
		added := &daemon{
			name: d.Pod.Namespace + "/" + d.Pod.Name, identity: identityOf(p.Info), anonymous: d.Anonymous,
			placement: m.placementOf(p), requests: m.setResources(m.newVector(), d.Requests),
		}
		for _, term := range p.Info.AntiAffinity() {
			added.avoided = append(added.avoided, m.selectors.add(d.Pod.Namespace, term))
		}
		m.daemons = append(m.daemons, added)
	}
	slices.SortStableFunc(m.daemons, func(a, b *daemon) int { return strings.Compare(a.name, b.name) })
}

// appendDaemons appends the daemons that run on the host.
func (m *model) appendDaemons(to []*daemon, h *host) []*daemon {
	for _, d := range m.daemons {
		if d.placement.untoleratedTaint(h.taints) == nil && d.placement.selects(h) {
			to = append(to, d)
		}
	}
	return to
}

func (m *model) requestsOf(daemons []*daemon) vector {
	sum := m.newVector()
	for _, d := range daemons {
		sum.addSaturating(d.requests)
	}
	return sum
}

func (m *model) addNodes() {
	scratch := m.newVector()
	for _, v := range m.view.Nodes {
		n := &node{view: v, host: host{name: v.Name, labels: v.Labels, volumeLabels: v.Labels, taints: v.Taints}}
		if v.Starting {
			n.host = futureHost(v.Labels, v.Taints)
		} else if !v.ReservedUntil.IsZero() {
			// A Node that has just become ready gets its CSI drivers' labels a moment later.
			n.volumeLabels = &futureLabels{known: v.Labels, volumes: true}
		}
		n.daemons = m.appendDaemons(nil, &n.host)
		awaited := m.requestsOf(n.daemons)
		awaited.subtractToZero(m.setResources(scratch, v.DaemonRequested))
		n.free = m.setResources(m.newVector(), v.Available)
		m.setVolumes(n.free, v.VolumeRoom, unlimited)
		n.free.subtractToZero(awaited)
		m.countNodeInZone(n, 1)
		m.nodes, m.byName[v.Name] = append(m.nodes, n), n
	}
	// Ready Nodes come first, and the fullest of them, which leaves the emptiest free to go.
	slices.SortFunc(m.nodes, func(a, b *node) int {
		return cmp.Or(compareBools(a.view.Starting, b.view.Starting), cmp.Compare(roughSize(a.free), roughSize(b.free)),
			strings.Compare(a.view.Name, b.view.Name))
	})
	for _, n := range m.nodes {
		m.base = append(m.base, n.free...)
	}
	m.free = slices.Clone(m.base)
	for i, n := range m.nodes {
		n.index, n.free = i, m.free[i*len(scratch):][:len(scratch)]
	}
}

// roughSize puts CPU and memory into one number to sort by, in which a core weighs as much as 4 GiB.
func roughSize(v vector) float64 { return float64(v[dimCPU]) + float64(v[dimMemory])/(4<<30) }

// compareBools puts false first.
func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

// checkpoint returns a function that takes back every change made after this call.
func (m *model) checkpoint() (rollback func()) {
	mark := len(m.undo)
	return func() {
		for _, step := range slices.Backward(m.undo[mark:]) {
			step()
		}
		m.undo = m.undo[:mark]
	}
}

// change applies a step, which takes 1 to do its work and -1 to reverse it.
func (m *model) change(step func(sign int)) {
	step(1)
	m.undo = append(m.undo, func() { step(-1) })
}
