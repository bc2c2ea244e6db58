package packer

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/informer/state"
)

func TestSolve(t *testing.T) {
	const typeKey = corev1.LabelInstanceTypeStable
	taint := []corev1.Taint{{Key: "special", Effect: corev1.TaintEffectNoSchedule}}
	soldOut := func(v *View, zone string) {
		for i, o := range v.Pools[0].Offerings {
			v.Pools[0].Offerings[i].Unavailable = zone == "" || o.Zone == zone
		}
	}
	volume := func(key, zone string) edit {
		return func(p *Pod) { p.VolumeTopology = append(p.VolumeTopology, terms(key, "In", zone)) }
	}
	disks := func(count int32) edit { return func(p *Pod) { p.Volumes = map[string]int32{"disk": count} } }
	with := func(n *Node, change func(*Node)) *Node { change(n); return n }
	for name, tc := range map[string]struct {
		nodes   []*Node
		view    func(*View)
		pods    []*Pod
		buys    []string
		placed  int
		refused int
		why     string
	}{
		"one pod gets the cheapest type that fits": {pods: pods("x", 1, "3"), buys: []string{"c4/a×1"}},
		"pods share a Node where that is cheaper":  {pods: pods("x", 8, "1"), buys: []string{"c8/a×8"}},
		"two Nodes beat one that is half empty":    {pods: pods("x", 10, "1"), buys: []string{"c2/a×2", "c8/a×8"}},
		"the number of pods is a resource":         {pods: pods("x", 31, "1m", needs("memory", "1Mi")), buys: []string{"c2/a×1", "c2/a×30"}},
		"room on a Node is used first":             {nodes: []*Node{testNode("n", "a", 2)}, pods: pods("x", 3, "1"), placed: 2, buys: []string{"c2/a×1"}},
		"a closed Node takes nothing": {
			nodes: []*Node{with(testNode("n", "a", 2), func(n *Node) { n.Closed = true })}, pods: pods("x", 1, "1"), buys: []string{"c2/a×1"},
		},
		"plain pods fill the gaps of a GPU Node": {
			pods: slices.Concat(pods("g", 1, "1", needs(gpu, "1")), pods("x", 3, "1")), buys: []string{"g4/a×4"},
		},
		"a pod that is too large":       {pods: pods("x", 1, "17"), refused: 1, why: "for 17 cpu (the most is 16)"},
		"an absurd request":             {pods: pods("x", 2, "1", needs("memory", "9E")), refused: 2, why: "memory (the most is 64Gi)"},
		"a resource that nobody has":    {pods: pods("x", 1, "1", needs("example.com/tpu", "1")), refused: 1, why: "1 example.com/tpu (the most is 0)"},
		"requests that only fit apart":  {pods: pods("x", 1, "8", needs(gpu, "1")), refused: 1, why: "together"},
		"node selector":                 {pods: pods("x", 1, "1", selects(zoneKey, "c")), buys: []string{"c2/c×1"}},
		"node selector without a match": {pods: pods("x", 1, "1", selects("disk", "ssd")), refused: 1, why: "node selector disk=ssd"},
		"node affinity has alternatives": {
			pods: pods("x", 1, "1", requires(terms(zoneKey, "In", "z"), terms(zoneKey, "NotIn", "a"))), buys: []string{"c2/b×1"},
		},
		"an empty term matches nothing": {pods: pods("x", 1, "1", requires([]corev1.NodeSelectorTerm{{}})), refused: 1, why: "node affinity"},
		"a pod tied to a Node by name":  {pods: pods("x", 1, "1", selects(hostKey, "gone")), refused: 1, why: hostKey + "=gone"},
		"taints keep pods off": {
			view: func(v *View) { v.Pools[0].Taints = taint }, pods: slices.Concat(pods("x", 1, "1"), pods("y", 1, "1", tolerates("special"))),
			buys: []string{"c2/a×1"}, refused: 1, why: "taint special:NoSchedule",
		},
		"a host port is taken once a Node": {
			nodes: []*Node{testNode("n", "a", 8, pods("old", 1, "1", port(80))...)}, pods: pods("x", 2, "100m", port(80)), buys: []string{"c2/a×1", "c2/a×1"},
		},
		"a daemon's host port": {
			view: func(v *View) { v.Daemons = []Daemon{daemonSet("proxy", "1m", port(80))} }, pods: pods("x", 1, "1", port(80)), refused: 1, why: "DaemonSet default/proxy",
		},
		"daemons take room": {view: func(v *View) { v.Daemons = []Daemon{daemonSet("d", "1")} }, pods: pods("x", 1, "2"), buys: []string{"c4/a×1"}},
		"each type counts only its own daemons": {
			view: func(v *View) {
				v.Daemons = []Daemon{daemonSet("small", "500m", selects(typeKey, "c2")), daemonSet("large", "3", requires(terms(typeKey, "NotIn", "c2")))}
			},
			pods: pods("x", 1, "1500m"), buys: []string{"c2/a×1"},
		},
		"room is kept for a daemon that has yet to arrive": {
			nodes: []*Node{testNode("n", "a", 2)}, view: func(v *View) { v.Daemons = []Daemon{daemonSet("d", "1")} }, pods: pods("x", 2, "1"), placed: 1, buys: []string{"c2/a×1"},
		},
		"anti-affinity to a daemon": {
			view: func(v *View) { v.Daemons = []Daemon{daemonSet("d", "1m")} }, pods: pods("x", 1, "1", avoids(hostKey, "d")), refused: 1, why: "DaemonSet default/d",
		},
		"spread over zones": {pods: pods("x", 6, "1", spreads(zoneKey, 1)), buys: []string{"c2/a×2", "c2/b×2", "c2/c×2"}},
		"spread counts bound pods": {
			nodes: []*Node{testNode("n", "a", 8, pods("x", 2, "1")...)}, pods: pods("x", 5, "1", spreads(zoneKey, 1)), placed: 1, buys: []string{"c2/b×2", "c2/c×2"},
		},
		"spread overlooks other namespaces": {
			nodes: []*Node{testNode("n", "a", 8, pods("x", 2, "1", inNamespace("other"))...)}, pods: pods("x", 1, "1", spreads(zoneKey, 1)), placed: 1,
		},
		"spread overlooks other values of matchLabelKeys": {
			nodes: []*Node{testNode("n", "a", 8, pods("x", 2, "1")...)}, placed: 1,
			pods: pods("x", 1, "1", func(p *Pod) { p.Object.Labels["rev"] = "2" },
				spreads(zoneKey, 1, func(c *corev1.TopologySpreadConstraint) { c.MatchLabelKeys = []string{"rev"} })),
		},
		"spread keeps to the zones that the pod accepts": {
			nodes: []*Node{testNode("n", "c", 8)}, pods: pods("x", 4, "1", spreads(zoneKey, 1), requires(terms(zoneKey, "In", "a", "b"))), buys: []string{"c2/a×2", "c2/b×2"},
		},
		"a sold-out zone without Nodes does not hold a spread back": {
			view: func(v *View) { soldOut(v, "c") }, pods: pods("x", 4, "1", spreads(zoneKey, 1)), buys: []string{"c2/a×2", "c2/b×2"},
		},
		"a sold-out zone with a full Node does": {
			nodes: []*Node{testNode("n", "c", 0)}, view: func(v *View) { soldOut(v, "c") }, pods: pods("x", 4, "1", spreads(zoneKey, 1)),
			buys: []string{"c2/a×1", "c2/b×1"}, refused: 2, why: "no capacity",
		},
		"too few domains": {
			pods: pods("x", 4, "1", spreads(zoneKey, 1, func(c *corev1.TopologySpreadConstraint) { c.MinDomains = ptr.To[int32](4) })),
			buys: []string{"c2/a×1", "c2/b×1", "c2/c×1"}, refused: 1, why: "topology spread on " + zoneKey,
		},
		"spread on a key that no Node has": {pods: pods("x", 1, "1", spreads("rack", 1)), refused: 1, why: "topology spread on rack"},
		"spread over Nodes":                {pods: pods("x", 4, "100m", spreads(hostKey, 2)), buys: []string{"c2/a×2", "c2/a×2"}},
		"one pod to a Node":                {pods: pods("x", 2, "100m", avoids(hostKey, "x")), buys: []string{"c2/a×1", "c2/a×1"}},
		"one pod to a zone":                {pods: pods("x", 4, "1", avoids(zoneKey, "x")), buys: []string{"c2/a×1", "c2/b×1", "c2/c×1"}, refused: 1, why: "anti-affinity on " + zoneKey},
		"anti-affinity binds both":         {pods: slices.Concat(pods("x", 1, "100m", avoids(hostKey, "y")), pods("y", 1, "200m")), buys: []string{"c2/a×1", "c2/a×1"}},
		"a bound pod's anti-affinity": {
			nodes: []*Node{testNode("n", "a", 8, pods("guard", 1, "1", avoids(zoneKey, "x"))...)}, pods: pods("x", 1, "1"), buys: []string{"c2/b×1"},
		},
		"a term with a namespace selector": {
			nodes: []*Node{testNode("n", "a", 8, pods("y", 1, "1", inNamespace("other"))...)},
			view:  func(v *View) { v.Namespaces = map[string]labels.Set{"other": {"app": "team"}} },
			pods: pods("x", 1, "1", avoids(zoneKey, "y"), func(p *Pod) {
				p.Object.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].NamespaceSelector = ofApp("team")
			}),
			buys: []string{"c2/b×1"},
		},
		"affinity to a bound pod's zone": {
			nodes: []*Node{testNode("n", "c", 1, pods("db", 1, "1")...)}, pods: pods("x", 1, "1", wants(zoneKey, "db")), buys: []string{"c2/c×1"},
		},
		"affinity to a pending pod's zone": {
			pods: slices.Concat(pods("x", 1, "1500m", wants(zoneKey, "db")), pods("db", 1, "500m", selects(zoneKey, "b"))), buys: []string{"c2/b×2"},
		},
		"affinity to nothing":             {pods: pods("x", 1, "1", wants(zoneKey, "db")), refused: 1, why: "affinity on " + zoneKey},
		"pods that want one Node get one": {pods: pods("x", 10, "1", wants(hostKey, "x")), buys: []string{"c16/a×10"}},
		"each follower gets a leader of its own": {
			pods: slices.Concat(pods("web", 2, "1", wants(hostKey, "cache"), avoids(hostKey, "web")), pods("cache", 2, "500m")), buys: []string{"c2/a×2", "c2/a×2"},
		},
		"affinity to a pod on a full Node": {
			nodes: []*Node{testNode("n", "a", 1, pods("db", 1, "1")...)}, pods: pods("x", 1, "1", wants(hostKey, "db")), refused: 1, why: "same Node",
		},
		"a volume's zone":              {pods: pods("x", 1, "1", volume(zoneKey, "b")), buys: []string{"c2/b×1"}},
		"a CSI driver's own zone key":  {pods: pods("x", 1, "1", volume("topology.disk.example.com/zone", "c")), buys: []string{"c2/c×1"}},
		"volumes in two zones":         {pods: pods("x", 1, "1", volume(zoneKey, "a"), volume(zoneKey, "b")), refused: 1, why: "volumes"},
		"attach limits on new Nodes":   {pods: pods("x", 3, "100m", disks(1)), buys: []string{"c2/a×1", "c2/a×2"}},
		"more volumes than any allows": {pods: pods("x", 1, "1", disks(3)), refused: 1, why: "3 volumes of disk (the most is 2)"},
		"attach limits on Nodes": {
			nodes: []*Node{with(testNode("n", "a", 8), func(n *Node) { n.VolumeRoom = map[string]int32{"disk": 1} })}, pods: pods("x", 2, "1", disks(1)), placed: 1, buys: []string{"c2/a×1"},
		},
		"a limit on CPU": {
			view: func(v *View) { v.Pools[0].Headroom = list("cpu", "5") }, pods: pods("x", 8, "1"), buys: []string{"c4/a×4"}, refused: 4, why: "limit on cpu",
		},
		"a limit on Nodes favours large ones": {
			view: func(v *View) { v.Pools[0].Headroom = list("nodes", "1") }, pods: pods("x", 10, "1"), buys: []string{"c16/a×10"},
		},
		"a limit leaves no Node that a spread would keep empty": {
			view: func(v *View) { v.Pools[0].Headroom = list("nodes", "1") }, pods: pods("x", 30, "1", spreads(zoneKey, 1)), buys: []string{"c2/a×1"}, refused: 29, why: "limit on nodes",
		},
		"a pool serves only its pods": {
			view: func(v *View) { v.Pools[0].Pods = labels.SelectorFromSet(labels.Set{"app": "y"}) }, pods: slices.Concat(pods("x", 1, "1"), pods("y", 1, "1")),
			buys: []string{"c2/a×1"}, refused: 1, why: "podSelector",
		},
		"a pool on hold": {view: func(v *View) { v.Pools[0].Hold = "it is paused" }, pods: pods("x", 1, "1"), refused: 1, why: "NodePool p: it is paused"},
		"nothing to buy": {view: func(v *View) { soldOut(v, "") }, pods: pods("x", 1, "1"), refused: 1, why: "no capacity"},
		"no pool":        {view: func(v *View) { v.Pools = nil }, pods: pods("x", 1, "1"), refused: 1, why: "no NodePool"},
	} {
		t.Run(name, func(t *testing.T) {
			view := testView(tc.nodes...)
			if tc.view != nil {
				tc.view(view)
			}
			plan := Solve(view, tc.pods)
			assert.Equal(t, tc.buys, bought(plan.Claims))
			assert.Len(t, plan.Placed, tc.placed)
			assert.Len(t, plan.Refused, tc.refused)
			for _, r := range plan.Refused {
				assert.Contains(t, r.Why, tc.why)
			}
		})
	}
}

func TestHeavierPoolWinsAtAnyPriceUntilItsLimit(t *testing.T) {
	view, heavy := testView(), testPool("heavy")
	heavy.Weight, heavy.Headroom = 10, list("nodes", "1")
	for i := range heavy.Offerings {
		heavy.Offerings[i].Price *= 10
	}
	view.Pools = append(view.Pools, heavy)
	plan := Solve(view, pods("x", 3, "1", avoids(hostKey, "x")))
	var from []string
	for _, c := range plan.Claims {
		from = append(from, c.Pool)
	}
	assert.Equal(t, []string{"heavy", "p", "p"}, from)
}

func TestReservedPodsWaitForTheirNodeEvenIfTheySeemNotToFit(t *testing.T) {
	waiting := pods("x", 4, "1")
	n := testNode("n", "a", 1)
	n.Starting, n.Reserved = true, map[string]int{waiting[0].Group(): 3}
	plan := Solve(testView(n), waiting)
	assert.Len(t, plan.Placed, 3)
	assert.Equal(t, []string{"c2/a×1"}, bought(plan.Claims))

	n.ReservedUntil = time.Unix(100, 0)
	late := pods("x", 4, "1", func(p *Pod) { p.Object.CreationTimestamp = metav1.Unix(101, 0) })
	assert.Len(t, Solve(testView(n), late).Placed, 1)
}

func TestRoomIsFoundAmongManyNodes(t *testing.T) {
	view := testView()
	for i := range 200 {
		view.Nodes = append(view.Nodes, testNode(strconv.Itoa(i), []string{"a", "b", "c"}[i/67], 1+i%2))
	}
	plan := Solve(view, slices.Concat(pods("x", 99, "2", spreads(zoneKey, 1)), pods("y", 103, "1")))
	assert.Len(t, plan.Placed, 201)
	assert.Equal(t, []string{"c2/a×1"}, bought(plan.Claims))
}

func TestClaimAsksForPodsAndDaemonsAndListsFallbacks(t *testing.T) {
	view := testView()
	view.Daemons = []Daemon{daemonSet("d", "500m")}
	plan := Solve(view, pods("x", 1, "5", requires(terms(zoneKey, "NotIn", "b"))))
	require.Len(t, plan.Claims, 1)
	claim := plan.Claims[0]
	assert.True(t, state.NewResources(list("cpu", "5500m", "memory", "2Gi", "pods", "2")).Equal(state.NewResources(claim.Resources)), "%v", claim.Resources)
	assert.Equal(t, []string{"c8", "c16"}, claim.Requirements[0].Values)
	assert.Equal(t, []string{"a", "c"}, claim.Requirements[2].Values)
}

func TestMaximizeFindsTheBestCorner(t *testing.T) {
	x := maximize([]float64{3, 5}, [][]float64{{0.25, 0}, {0, 1.0 / 6}, {1.0 / 6, 1.0 / 9}})
	assert.InDeltaSlice(t, []float64{2, 6}, x, 1e-9)
}

func TestTheNodesOfTheSmallestPodsAreLaunchedFirst(t *testing.T) {
	plan := Solve(testView(), slices.Concat(pods("large", 2, "16", selects(zoneKey, "a")), pods("medium", 8, "4", selects(zoneKey, "b")), pods("small", 60, "500m", selects(zoneKey, "c"))))
	var apps []string
	for _, claim := range plan.Claims {
		apps = append(apps, claim.Pods[0].Object.Labels["app"])
	}
	assert.Equal(t, []string{"small", "medium", "large"}, slices.Compact(apps))
}

func TestTolerationsForReservedNodesDoNotSplitReplicas(t *testing.T) {
	plain := pods("web", 24, "100m", prefersApart(hostKey, "web"))
	admitted := pods("web", 24, "100m", prefersApart(hostKey, "web"), func(p *Pod) {
		p.Object.Spec.Tolerations = []corev1.Toleration{{Key: cluster.UnregisteredTaint, Value: p.Object.Name, Effect: corev1.TaintEffectNoSchedule}}
	})
	assert.Equal(t, bought(Solve(testView(), plain).Claims), bought(Solve(testView(), admitted).Claims))
}

func TestPodsThatMustShareAZoneGetANodeAtOnceIfTheFirstWasBoundInAnother(t *testing.T) {
	all := pods("web", 4, "1", wants(zoneKey, "web"))
	for zone, want := range map[string][]string{"a": nil, "b": {"c4/b×3"}} {
		planned := testNode("planned", "a", 4)
		planned.Starting, planned.Reserved = true, map[string]int{all[0].Group(): 4}
		plan := Solve(testView(planned, testNode("gap", zone, 1, all[0])), all[1:])
		assert.Equal(t, want, bought(plan.Claims), zone)
	}
}
