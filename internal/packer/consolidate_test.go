package packer

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/offering"
)

type machine struct {
	name, zone string
	cores      int
	reason     cluster.DisruptionReason
	pods       []*Pod
}

const (
	empty     = cluster.DisruptionEmpty
	underused = cluster.DisruptionUnderused
	drifted   = cluster.DisruptionDrifted
)

func setUp(machines []machine) (*View, []*Candidate) {
	view := testView()
	var candidates []*Candidate
	for _, m := range machines {
		view.Nodes = append(view.Nodes, testNode(m.name, m.zone, m.cores, m.pods...))
		if m.reason != "" {
			candidates = append(candidates, &Candidate{Node: m.name, Pool: "p", Reason: m.reason, Price: float64(m.cores) + 0.5, Pods: m.pods})
		}
	}
	return view, candidates
}

func allowing(nodes int) map[string]Budget {
	return map[string]Budget{"p": {empty: nodes, underused: nodes, drifted: nodes}}
}

func TestConsolidate(t *testing.T) {
	apart, zonal := pods("x", 2, "1", avoids(hostKey, "x")), pods("z", 3, "1", spreads(zoneKey, 1))
	ratherApart := pods("x", 2, "500m", spreads(hostKey, 1, func(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }))
	ratherZonal := pods("z", 3, "500m", spreads(zoneKey, 1, func(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway }))
	likesZoneB := func(p *Pod) {
		affinityOf(p).NodeAffinity = &corev1.NodeAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: terms(zoneKey, "In", "b")[0]}},
		}
	}
	likesDB := func(p *Pod) {
		affinityOf(p).PodAffinity = &corev1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: zoneKey, LabelSelector: ofApp("db")},
		}}}
	}
	for name, tc := range map[string]struct {
		machines []machine
		view     func(*View)
		each     func(*Candidate)
		waiting  []*Pod
		budget   int
		want     []string
		stuck    string
		later    []string
		// onto, unless it is empty, is where all moved pods go.
		onto string
	}{
		"empty Nodes go, within the budget": {
			machines: []machine{{"a", "a", 2, empty, nil}, {"b", "a", 8, empty, nil}, {"c", "a", 4, empty, nil}}, budget: 2, want: []string{"b→[]", "c→[]"}, later: []string{"a"},
		},
		"a Node goes if its pods fit elsewhere, and their new Node stays": {
			machines: []machine{{"a", "a", 4, underused, pods("x", 1, "1")}, {"b", "a", 4, underused, pods("y", 2, "1")}}, want: []string{"a→[]"},
		},
		"two Nodes do not count on the same room": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 1, "2")}, {"b", "a", 2, underused, pods("y", 1, "2")}, {"c", "a", 2, "", nil}}, want: []string{"a→[]"},
		},
		"a cheaper Node replaces one": {machines: []machine{{"a", "a", 16, underused, pods("x", 4, "1")}}, want: []string{"a→[c4/a×4]"}},
		"a cheaper Node replaces several": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 1, "1300m")}, {"b", "a", 2, underused, pods("y", 1, "1300m")}, {"c", "a", 2, underused, pods("z", 1, "1300m")}},
			want:     []string{"a,b,c→[c4/a×3]"},
		},
		"a saving of under five percent moves nothing": {
			machines: []machine{{"a", "a", 8, underused, pods("x", 1, "8")}, {"b", "a", 8, underused, pods("y", 1, "8")}},
		},
		"anti-affinity keeps Nodes": {machines: []machine{{"a", "a", 2, underused, apart[:1]}, {"b", "a", 2, underused, apart[1:]}}},
		"a spread keeps zones": {
			machines: []machine{{"a", "a", 2, underused, zonal[:1]}, {"b", "b", 2, underused, zonal[1:2]}, {"c", "c", 8, underused, zonal[2:]}}, want: []string{"c→[c2/c×1]"},
		},
		"a waiting pod keeps its Node": {machines: []machine{{"a", "a", 2, empty, nil}}, waiting: pods("w", 1, "1")},
		"pods do not move to a Node that is starting": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 1, "1")}, {"b", "a", 8, "", nil}}, view: func(v *View) { v.Nodes[1].Starting = true }, later: []string{"a"},
		},
		"a drifted Node is replaced at any price": {
			machines: []machine{{"a", "a", 20, drifted, pods("x", 2, "10")}}, want: []string{"a→[c16/a×1 c16/a×1]"},
		},
		"a drifted Node stays at the limit": {
			machines: []machine{{"a", "a", 2, drifted, pods("x", 1, "1")}}, view: func(v *View) { v.Pools[0].Headroom = list("nodes", "0") }, stuck: "limit on nodes",
		},
		"pods do not move to another outdated Node": {
			machines: []machine{{"a", "a", 2, drifted, pods("x", 1, "1")}, {"b", "a", 8, "", nil}}, view: func(v *View) { v.Nodes[1].Outdated = true }, want: []string{"a→[c2/a×1]"},
		},
		"unless there is no other way": {
			machines: []machine{{"a", "a", 2, drifted, pods("x", 1, "1")}, {"b", "a", 8, "", nil}},
			view:     func(v *View) { v.Nodes[1].Outdated, v.Pools[0].Headroom = true, list("nodes", "0") }, want: []string{"a→[]"},
		},
		"a pool on trial gives up one Node, for a new one": {
			machines: []machine{{"a", "a", 2, drifted, nil}, {"b", "a", 2, drifted, nil}}, each: func(c *Candidate) { c.Trial = true }, want: []string{"a→[c2/a×0]"},
		},
		"a pool on trial at its limit gives up none": {
			machines: []machine{{"a", "a", 2, drifted, nil}}, each: func(c *Candidate) { c.Trial = true },
			view: func(v *View) { v.Pools[0].Headroom = list("nodes", "0") }, stuck: "must first launch",
		},
		"pods do not move to a Node that is likely to go": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 1, "1")}, {"b", "a", 8, "", nil}}, view: func(v *View) { v.Nodes[1].Transient = true },
		},
		"nor to one that waits for its turn": {
			machines: []machine{{"a", "a", 4, underused, pods("x", 1, "1")}, {"b", "a", 4, underused, pods("y", 2, "1")}, {"c", "a", 8, "", nil}},
			budget:   1, want: []string{"a→[]"}, later: []string{"b"}, onto: "c",
		},
		"a Node that is to be replaced goes first, and leaves room for the pods that would join it": {
			machines: []machine{{"a", "a", 16, underused, pods("x", 2, "1")}, {"b", "a", 16, underused, pods("y", 6, "1")}},
			want:     []string{"b→[c8/a×6]"}, later: []string{"a"},
		},
		"those pods wait while the replacement starts": {
			machines: []machine{{"a", "a", 16, underused, pods("x", 1, "1")}, {"b", "a", 4, "", nil}}, view: func(v *View) { v.Nodes[1].Starting = true }, later: []string{"a"},
		},
		"a Node that has not settled stays for now, and so does the one that will take its pods": {
			machines: []machine{{"a", "a", 4, underused, pods("x", 1, "1")}, {"b", "a", 4, underused, pods("y", 3, "1")}},
			each:     func(c *Candidate) { c.Unsettled = c.Node == "a" }, later: []string{"a"},
		},
		"several cheaper Nodes replace one": {machines: []machine{{"a", "a", 16, underused, pods("x", 5, "2")}}, want: []string{"a→[c2/a×1 c8/a×4]"}},
		"a small saving does not move many pods": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 8, "10m")}, {"b", "a", 8, "", nil}, {"c", "a", 200, underused, pods("y", 1, "200")}},
		},
		"but it moves a few": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 1, "10m")}, {"b", "a", 8, "", nil}, {"c", "a", 16, underused, pods("y", 1, "16")}}, want: []string{"a→[]"},
		},
		"a Node stays if the scheduler could give a large pod's room to a small one": {
			machines: []machine{{"a", "a", 4, underused, append(pods("x", 1, "3"), pods("y", 1, "1")...)}, {"b", "a", 3, "", nil}, {"c", "a", 4, "", pods("z", 1, "3")}},
		},
		"also if the small one has a preference": {
			machines: []machine{
				{"a", "a", 4, underused, append(pods("x", 1, "3"), pods("y", 1, "1", prefersApart(hostKey, "y"))...)}, {"b", "a", 3, "", nil}, {"c", "a", 4, "", pods("z", 1, "3")},
			},
		},
		"but not if that keeps it from the large pod's room": {
			machines: []machine{
				{"a", "a", 4, underused, append(pods("x", 1, "3"), pods("y", 1, "1", prefersApart(hostKey, "w"))...)},
				{"b", "a", 4, "", pods("w", 1, "1")}, {"c", "a", 4, "", pods("z", 1, "3")},
			},
			want: []string{"a→[]"},
		},
		"a Node stays if a small pod could take the only room where a large one has its preference": {
			machines: []machine{
				{"a", "a", 2, underused, append(pods("x", 1, "500m"), pods("y", 1, "1500m", prefersApart(hostKey, "w"))...)},
				{"b", "a", 4, "", pods("z", 1, "2500m")}, {"c", "a", 16, "", pods("w", 1, "14400m")},
			},
		},
		"or a large pod that of a small one": {
			machines: []machine{
				{"a", "a", 2, underused, append(pods("x", 1, "1500m"), pods("y", 1, "500m", prefersApart(hostKey, "w"))...)},
				{"b", "a", 2, "", pods("w", 1, "500m")}, {"c", "a", 4, "", pods("z", 1, "2400m")},
			},
		},
		"and one whose small pod could take the room of another Node's large one": {
			machines: []machine{
				{"a", "a", 8, underused, pods("x", 1, "3")}, {"b", "a", 2, underused, pods("y", 1, "1")}, {"c", "a", 3, "", nil}, {"d", "a", 4, "", pods("z", 1, "3")},
			},
			want: []string{"a→[]"}, later: []string{"b"},
		},
		"and one whose large pod could fill the only Node that a small one may use": {
			machines: []machine{
				{"a", "a", 2, underused, append(pods("x", 1, "1500m"), pods("y", 1, "500m", avoids(hostKey, "w"))...)},
				{"b", "a", 2, "", pods("w", 1, "500m")}, {"c", "a", 4, "", pods("z", 1, "2400m")},
			},
		},
		"a new Node that is filled last need not be large enough for the small pods too": {
			machines: []machine{{"a", "a", 16, underused, append(pods("x", 1, "4"), pods("y", 2, "1")...)}, {"b", "a", 16, "", pods("z", 1, "14")}},
			want:     []string{"a→[c4/a×1] last"},
		},
		"it is not filled last if that would overrule a preference": {
			machines: []machine{
				{"a", "a", 16, underused, append(pods("x", 1, "1", prefersApart(hostKey, "z")), pods("y", 1, "1")...)}, {"b", "a", 16, "", pods("z", 1, "12")},
			},
			want: []string{"a→[c2/a×1]"},
		},
		"new Nodes take all the pods if those cannot count on the gaps in others": {
			machines: []machine{
				{"a", "a", 16, underused, append(pods("x", 2, "4", prefersApart(hostKey, "w")), pods("y", 2, "2")...)},
				{"b", "a", 4, "", nil}, {"c", "a", 3, "", pods("z", 1, "1")},
			},
			want: []string{"a→[c4/a×1 c8/a×3]"},
		},
		"one pod that needs a new Node does not leave the room to a smaller saving": {
			machines: []machine{
				{"a", "a", 32, underused, append(pods("x", 1, "1", avoids(hostKey, "z")), pods("y", 1, "4")...)},
				{"b", "a", 4, underused, pods("v", 1, "4")}, {"c", "a", 8, "", pods("z", 1, "4")},
			},
			want: []string{"a→[c2/a×1] last"},
		},
		"Nodes are merged only once none can go by itself": {
			machines: []machine{
				{"a", "a", 2, underused, pods("x", 1, "1300m")}, {"b", "a", 2, underused, pods("y", 1, "1300m")}, {"c", "a", 2, underused, pods("z", 1, "1300m")},
				{"d", "a", 2, underused, pods("v", 1, "1", selects(zoneKey, "a"))}, {"e", "a", 1, "", nil},
			},
			want: []string{"d→[]"},
		},
		"the budget goes to the largest saving for each pod": {
			machines: []machine{{"a", "a", 4, underused, pods("x", 1, "1")}, {"b", "a", 16, underused, pods("y", 8, "1")}, {"c", "a", 16, "", nil}},
			budget:   1, want: []string{"a→[]"}, later: []string{"b"},
		},
		"a nearly full pool keeps its last gaps": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 2, "500m")}, {"b", "a", 64, underused, pods("y", 9, "7")}, {"c", "a", 1, "", nil}},
		},
		"one with more to spare does not": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 2, "500m")}, {"b", "a", 64, underused, pods("y", 9, "6")}, {"c", "a", 1, "", nil}},
			view:     func(v *View) { v.Pools[0].Headroom = list("cpu", "16") }, want: []string{"a→[]"},
		},
		"the budget goes to the largest saving": {
			machines: []machine{{"a", "a", 2, underused, pods("x", 1, "100m")}, {"b", "a", 16, underused, pods("y", 1, "14")}, {"c", "a", 16, "", nil}},
			budget:   1, want: []string{"b→[]"}, later: []string{"a"},
		},
		"replicas that prefer to be apart get smaller Nodes of their own": {
			machines: []machine{{"a", "a", 8, underused, ratherApart[:1]}, {"b", "a", 8, underused, ratherApart[1:]}}, want: []string{"a→[c2/a×1]", "b→[c2/a×1]"},
		},
		"a preferred spread keeps zones": {
			machines: []machine{{"a", "a", 2, underused, ratherZonal[:1]}, {"b", "b", 2, underused, ratherZonal[1:2]}, {"c", "c", 2, underused, ratherZonal[2:]}},
		},
		"a pod stays on the Node that it prefers": {
			machines: []machine{{"a", "b", 2, underused, pods("x", 1, "1", likesZoneB)}, {"b", "a", 8, "", nil}},
		},
		"a pod stays beside one that prefers to be near it": {
			machines: []machine{{"a", "b", 2, underused, pods("db", 1, "2")}, {"b", "b", 4, underused, pods("web", 1, "4", likesDB, selects(zoneKey, "b"))}, {"c", "a", 2, "", nil}},
		},
		"and beside one on a Node that is no candidate": {
			machines: []machine{{"a", "b", 2, underused, pods("db", 1, "2")}, {"b", "b", 4, "", pods("web", 1, "4", likesDB)}, {"c", "a", 2, "", nil}},
		},
		"and beside one that requires it": {
			machines: []machine{{"a", "b", 2, underused, pods("db", 1, "2")}, {"b", "b", 4, "", pods("web", 1, "4", wants(zoneKey, "db"))}, {"c", "a", 2, "", nil}},
		},
		"and beside one that has just been moved next to it": {
			machines: []machine{
				{"a", "b", 8, underused, pods("web", 1, "1", wants(zoneKey, "db"))}, {"b", "b", 2, underused, pods("db", 1, "2")},
				{"c", "b", 1, "", nil}, {"d", "a", 2, "", nil},
			},
			want: []string{"a→[]"}, onto: "c",
		},
		"but it moves within their zone": {
			machines: []machine{{"a", "b", 2, underused, pods("db", 1, "2")}, {"b", "b", 6, "", pods("web", 1, "4", likesDB)}}, want: []string{"a→[]"},
		},
		"a rollout keeps replicas apart that prefer it": {
			machines: []machine{{"a", "a", 2, drifted, ratherApart[:1]}, {"b", "a", 2, "", ratherApart[1:]}}, want: []string{"a→[c2/a×1]"},
		},
		"and in their zones": {
			machines: []machine{{"a", "c", 2, drifted, ratherZonal[:1]}, {"b", "a", 2, "", ratherZonal[1:2]}, {"c", "b", 2, "", ratherZonal[2:]}}, want: []string{"a→[c2/c×1]"},
		},
		"unless the limits allow no Node for that": {
			machines: []machine{{"a", "a", 2, drifted, ratherApart[:1]}, {"b", "a", 2, "", ratherApart[1:]}},
			view:     func(v *View) { v.Pools[0].Headroom = list("nodes", "0") }, want: []string{"a→[]"},
		},
		"what is withheld is not spent": {
			machines: []machine{{"a", "a", 2, empty, nil}, {"b", "a", 2, empty, nil}}, each: func(c *Candidate) { c.Withheld = 1 }, budget: 2, want: []string{"a→[]"}, later: []string{"b"},
		},
		"replacements share the headroom": {
			machines: []machine{{"a", "a", 4, underused, apart[:1]}, {"b", "a", 4, underused, apart[1:]}},
			view:     func(v *View) { v.Pools[0].Headroom = list("nodes", "1") }, want: []string{"a→[c2/a×1]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			view, candidates := setUp(tc.machines)
			if tc.view != nil {
				tc.view(view)
			}
			for _, c := range candidates {
				if tc.each != nil {
					tc.each(c)
				}
			}
			if tc.budget == 0 {
				tc.budget = 100
			}
			result := Consolidate(view, tc.waiting, candidates, allowing(tc.budget))
			var got []string
			for _, c := range result.Commands {
				var names []string
				for _, n := range c.Nodes {
					names = append(names, n.Node)
				}
				for _, move := range c.Moves {
					assert.Contains(t, move.Node, tc.onto)
				}
				slices.Sort(names)
				got = append(got, fmt.Sprint(strings.Join(names, ","), "→", bought(c.Claims), map[bool]string{true: " last"}[c.GapsFirst]))
			}
			assert.Equal(t, tc.want, got)
			assert.Equal(t, tc.later, result.Later)
			assert.Equal(t, tc.stuck != "", len(result.Blocked) > 0)
			assert.Contains(t, result.Blocked["a"], tc.stuck)
		})
	}
}

func TestFallbacksOfAReplacementAreCheaperToo(t *testing.T) {
	view, candidates := setUp([]machine{{"a", "a", 8, underused, pods("x", 1, "1")}})
	commands := Consolidate(view, nil, candidates, allowing(1)).Commands
	assert.Equal(t, []string{"c2", "c4"}, commands[0].Claims[0].Requirements[0].Values)
	assert.InDelta(t, 6, commands[0].Saving(), 1e-9)
}

func TestSoldOutTypesAreNoChoiceForASpotReplacement(t *testing.T) {
	for soldOut, commands := range []int{1, 0} {
		view, candidates := setUp([]machine{{"a", "a", 16, underused, pods("x", 1, "1")}})
		var types []cloudprovider.InstanceType
		for i := range minSpotTypes {
			types = append(types, cloudprovider.InstanceType{
				Name: fmt.Sprint("t", i), Capacity: list("cpu", "2", "memory", "8Gi", "pods", "30"),
				Offerings: []cloudprovider.Offering{{Zone: "a", CapacityType: cloudprovider.CapacitySpot, Price: 1 + float64(i)/10}},
			})
		}
		view.Pools[0].Offerings, candidates[0].Spot = offering.Flatten(types), true
		view.Pools[0].Offerings[5].Unavailable = soldOut == 1
		assert.Len(t, Consolidate(view, nil, candidates, allowing(1)).Commands, commands, "%d sold out", soldOut)
	}
}

func TestAPoolThatIsShortOfMemoryFirstGivesUpTheNodeThatHasLeastOfIt(t *testing.T) {
	// The pod of a or that of b fits into the gap of c. Node a is fuller, but only if its pod gets that gap can b go too.
	view, candidates := setUp([]machine{
		{"a", "a", 8, underused, pods("x", 1, "7", needs("memory", "8Gi"))}, {"b", "a", 8, underused, pods("y", 1, "1", needs("memory", "8Gi"))},
		{"c", "a", 8, "", pods("z", 1, "1", needs("memory", "24Gi"))}, {"d", "a", 8, underused, pods("v", 1, "2", needs("memory", "24Gi"))},
	})
	view.Nodes[0].Available = state.NewResources(list("cpu", "1", "pods", "29"))
	result := Consolidate(view, nil, candidates, allowing(3))
	removed := result.Later
	for _, command := range result.Commands {
		removed = append(removed, command.Nodes[0].Node)
	}
	assert.ElementsMatch(t, []string{"a", "b"}, removed)
}
