package packer

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/informer/state"
	"github.com/nodekeel/nodekeel/internal/offering"
)

// shrinkingFleet is a pool whose evicted pods are placed as kube-scheduler's default scores would place them.
type shrinkingFleet struct {
	random *rand.Rand
	pool   *Pool
	nodes  []*fleetNode
	serial int
	// stranded counts the evicted pods that fitted nowhere, and had to wait for a new Node.
	evictions, stranded, waves int
}

type fleetNode struct {
	built
	free state.Resources
	// avoided stands for a PreferNoSchedule taint.
	avoided bool
}

// newShrinkingFleet buys Nodes for Deployments of 1 to 100 replicas, and then removes every other Deployment. If
// someApart is set, every fifth allows only one replica to a Node.
func newShrinkingFleet(seed uint64, size int, someApart bool, cores ...int) *shrinkingFleet {
	f := &shrinkingFleet{random: rand.New(rand.NewPCG(seed, 3))}
	var types []cloudprovider.InstanceType
	for family := range 40 {
		perCore, factor := 2<<(family%3), 0.9+0.3*f.random.Float64()
		for _, n := range cores {
			price := factor * float64(n) * (0.034 + 0.0036*float64(perCore))
			types = append(types, cloudprovider.InstanceType{
				Name:      fmt.Sprint("f", family, ".", n),
				Capacity:  list("cpu", fmt.Sprint(n), "memory", fmt.Sprint(n*perCore, "Gi"), "pods", fmt.Sprint(min(15*n, 110)-2)),
				Overhead:  list("cpu", fmt.Sprint(170+3*n, "m"), "memory", fmt.Sprint(650+30*n*perCore, "Mi")),
				Offerings: []cloudprovider.Offering{{Zone: "a", Price: price}, {Zone: "b", Price: price}, {Zone: "c", Price: price}},
			})
		}
	}
	f.pool = &Pool{Name: "p", Offerings: offering.Flatten(types)}
	var all []*Pod
	removed := map[*Pod]bool{}
	for app := 0; len(all) < size; app++ {
		cpu := []int{100, 100, 250, 250, 500, 500, 1000, 1500, 2000, 3000}[f.random.IntN(10)]
		edits := []edit{needs("memory", fmt.Sprint(cpu*[]int{1, 2, 2, 3, 4, 4, 6, 8}[f.random.IntN(8)], "Mi"))}
		if someApart && app%5 == 3 {
			edits = append(edits, avoids(hostKey, fmt.Sprint("app", app)))
		}
		for _, pod := range pods(fmt.Sprint("app", app), 1+f.random.IntN([]int{5, 20, 100}[f.random.IntN(3)]), fmt.Sprint(cpu, "m"), edits...) {
			all, removed[pod] = append(all, pod), app%2 == 1
		}
	}
	for _, claim := range Solve(f.view(), all).Claims {
		f.launch(claim).bind(slices.DeleteFunc(claim.Pods, func(pod *Pod) bool { return removed[pod] })...)
	}
	return f
}

func (f *shrinkingFleet) launch(claim Claim) *fleetNode {
	f.serial++
	n := &fleetNode{built: built{name: fmt.Sprint("n", f.serial), offering: claim.Offering}, free: state.NewResources(claim.Offering.Allocatable)}
	f.nodes = append(f.nodes, n)
	return n
}

func (n *fleetNode) bind(pods ...*Pod) {
	for _, pod := range pods {
		n.pods, n.free = append(n.pods, pod), n.free.Sub(pod.Info.Requests())
	}
}

func (f *shrinkingFleet) view() *View {
	view := &View{Pools: []*Pool{f.pool}}
	for _, n := range f.nodes {
		node := testNode(n.name, "", 0, n.pods...)
		node.Labels, node.Available = labels.Set(n.offering.NodeLabels(map[string]string{hostKey: n.name})), n.free
		view.Nodes = append(view.Nodes, node)
	}
	return view
}

// schedule adds up the scores for taints, free resources, their balance, and the default spread over Nodes.
func (f *shrinkingFleet) schedule(pod *Pod) bool {
	siblings, most, least := map[*fleetNode]float64{}, 0.0, math.Inf(1)
	isSibling := func(other *Pod) bool { return other.Object.OwnerReferences[0].UID == pod.Object.OwnerReferences[0].UID }
	feasible := slices.DeleteFunc(slices.Clone(f.nodes), func(n *fleetNode) bool {
		return !pod.Info.Requests().Fits(n.free) || pod.Object.Spec.Affinity != nil && slices.ContainsFunc(n.pods, isSibling)
	})
	for _, n := range feasible {
		siblings[n] = 6
		for _, other := range n.pods {
			if isSibling(other) {
				siblings[n] += math.Log(float64(len(feasible) + 2))
			}
		}
		most, least = max(most, siblings[n]), min(least, siblings[n])
	}
	var best *fleetNode
	highest := math.Inf(-1)
	for _, n := range feasible {
		share := func(name corev1.ResourceName) float64 {
			all := n.offering.Allocatable[name]
			return float64(n.free.Milli(name)-pod.Info.Requests().Milli(name)) / float64(all.MilliValue())
		}
		cpu, memory := share(corev1.ResourceCPU), share(corev1.ResourceMemory)
		score := (cpu+memory)/2 - math.Abs(cpu-memory)/2 + 2*(most+least-siblings[n])/most
		if n.avoided {
			score -= 3
		}
		if score > highest {
			best, highest = n, score
		}
	}
	if best != nil {
		best.bind(pod)
	}
	return best != nil
}

func (f *shrinkingFleet) candidates() (candidates []*Candidate) {
	for _, n := range f.nodes {
		c := &Candidate{Node: n.name, Pool: "p", Reason: underused, Price: n.offering.Price, Pods: n.pods}
		if len(n.pods) == 0 {
			c.Reason = empty
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// remove returns the pods of the Nodes.
func (f *shrinkingFleet) remove(nodes []*Candidate) (evicted []*Pod) {
	for _, c := range nodes {
		f.nodes, evicted = slices.DeleteFunc(f.nodes, func(n *fleetNode) bool { return n.name == c.Node }), append(evicted, c.Pods...)
	}
	return evicted
}

// consolidate carries out one budget's worth of commands, and reports whether there were any.
func (f *shrinkingFleet) consolidate() bool {
	result := Consolidate(f.view(), nil, f.candidates(), allowing((len(f.nodes)+9)/10))
	for _, n := range f.nodes {
		n.avoided = slices.Contains(result.Later, n.name)
	}
	var evicted []*Pod
	for _, command := range result.Commands {
		evicted = append(evicted, f.remove(command.Nodes)...)
		for _, claim := range command.Claims {
			f.launch(claim).avoided = command.GapsFirst
		}
	}
	f.random.Shuffle(len(evicted), func(i, j int) { evicted[i], evicted[j] = evicted[j], evicted[i] })
	f.evictions += len(evicted)
	stranded := slices.DeleteFunc(evicted, f.schedule)
	f.stranded += len(stranded)
	for _, claim := range Solve(f.view(), stranded).Claims {
		f.launch(claim).bind(claim.Pods...)
	}
	f.waves++
	return len(result.Commands) > 0
}

func (f *shrinkingFleet) totals() (all []*Pod, price float64) {
	for _, n := range f.nodes {
		all, price = append(all, n.pods...), price+n.offering.Price
	}
	return all, price
}

func TestAHalvedFleetShrinksToNearAFreshPlanAndMovesFewPods(t *testing.T) {
	// One fleet ends between 2% and 9% above its fresh plan, as chance has it, so the prices are added up.
	var shrunk, fresh float64
	for seed := range uint64(4) {
		f := newShrinkingFleet(seed, 1500, false, 2, 4, 8, 16, 32)
		before, _ := f.totals()
		for f.consolidate() {
			require.Less(t, f.waves, 30, "seed %d does not come to rest", seed)
		}
		all, price := f.totals()
		require.Len(t, all, len(before))
		shrunk, fresh = shrunk+price, fresh+totalPrice(Solve(&View{Pools: []*Pool{f.pool}}, all).Claims)
		assert.Less(t, f.evictions, len(all)/2, "seed %d", seed)
		assert.LessOrEqual(t, f.stranded, len(all)/100, "seed %d", seed)
	}
	assert.Less(t, shrunk, 1.06*fresh)
}

// Here the plans that save most are too tight for the scheduler, and the half-empty Nodes must be replaced one by one.
func TestAHalvedFleetOfLargeNodesShrinksAlthoughReplicasMustBeApart(t *testing.T) {
	f := newShrinkingFleet(1, 3000, true, 2, 4, 8, 16, 32, 48, 64, 96)
	for f.consolidate() {
		require.Less(t, f.waves, 60, "it does not come to rest")
	}
	all, price := f.totals()
	assert.Less(t, price, 1.15*totalPrice(Solve(&View{Pools: []*Pool{f.pool}}, all).Claims))
	assert.Less(t, f.evictions, len(all)*2/3)
	assert.LessOrEqual(t, f.stranded, len(all)/100)
}
