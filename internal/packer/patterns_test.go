package packer

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/internal/offering"
)

func TestLargePodsAreCombinedSoThatNoRoomIsLeft(t *testing.T) {
	view := &View{Pools: []*Pool{{Name: "p", Offerings: offering.Flatten([]cloudprovider.InstanceType{{
		Name: "only", Capacity: list("cpu", "100", "memory", "400Gi", "pods", "30"), Offerings: []cloudprovider.Offering{{Zone: "a", Price: 1}},
	}})}}}
	// Taking the largest pod that fits needs 110 Nodes. But 51+26+23 and 27+27+23+23 each fill one.
	all := slices.Concat(pods("a", 60, "51"), pods("b", 60, "27"), pods("c", 60, "26"), pods("d", 120, "23"))
	plan := Solve(view, all)
	assert.Empty(t, plan.Refused)
	assert.Len(t, plan.Claims, 90)
}

func TestPlansFromPatternsKeepEveryRuleAndLimit(t *testing.T) {
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 5))
		var all []*Pod
		for i := range 12 {
			app := fmt.Sprint("app", i)
			edits := []edit{needs("memory", fmt.Sprint(1+random.IntN(24), "Gi"))}
			rules := []edit{avoids(hostKey, app), avoids(hostKey, "app0"), spreads(hostKey, 2), spreads(zoneKey, 1), port(80), selects(zoneKey, "b")}
			if rule := random.IntN(2 * len(rules)); rule < len(rules) {
				edits = append(edits, rules[rule])
			}
			all = append(all, pods(app, 5+random.IntN(20), fmt.Sprint(1500+random.IntN(6000), "m"), edits...)...)
		}
		view := testView()
		// The later plans are for pools that may have no more than the first plan took.
		var nodes int
		var cores int64
		for _, limit := range []string{"", "nodes", "cpu"} {
			if limit != "" {
				view.Pools[0].Headroom = list(limit, fmt.Sprint(map[string]int64{"nodes": int64(nodes), "cpu": cores}[limit]))
			}
			plan := Solve(view, all)
			var launched []*built
			var placed []*Pod
			var used int64
			for i, claim := range plan.Claims {
				launched, placed = append(launched, &built{fmt.Sprint("n", i), claim.Offering, claim.Pods}), append(placed, claim.Pods...)
				used += claim.Offering.Capacity.Cpu().Value()
			}
			for _, refusal := range plan.Refused {
				placed = append(placed, refusal.Pod)
			}
			require.Empty(t, breach(launched, true), "seed %d, limit %q", seed, limit)
			require.Len(t, placed, len(all), "seed %d, limit %q", seed, limit)
			require.Equal(t, len(all), sets.New(placed...).Len(), "seed %d, limit %q", seed, limit)
			switch limit {
			case "":
				require.Empty(t, plan.Refused, "seed %d", seed)
				nodes, cores = len(launched), used
			case "nodes":
				require.LessOrEqual(t, len(launched), nodes, "seed %d", seed)
			case "cpu":
				require.LessOrEqual(t, used, cores, "seed %d", seed)
			}
		}
	}
}

func TestFewerNodesAreWorthOnlyALittleMore(t *testing.T) {
	// Only a search by patterns finds that 51+26+23 and 27+27+23+23 fill a small Node, and two such a large one.
	all := slices.Concat(pods("a", 60, "51"), pods("b", 60, "27"), pods("c", 60, "26"), pods("d", 120, "23"))
	for largePrice, nodes := range map[float64]int{2: 45, 2.02: 45, 2.06: 90} {
		var types []cloudprovider.InstanceType
		for cores, price := range map[string]float64{"100": 1, "200": largePrice} {
			types = append(types, cloudprovider.InstanceType{
				Name: "c" + cores, Capacity: list("cpu", cores, "memory", "800Gi", "pods", "30"), Offerings: []cloudprovider.Offering{{Zone: "a", Price: price}},
			})
		}
		plan := Solve(&View{Pools: []*Pool{{Name: "p", Offerings: offering.Flatten(types)}}}, all)
		assert.Empty(t, plan.Refused)
		assert.Len(t, plan.Claims, nodes, "a large Node costs %v", largePrice)
	}
}

func TestAFewAwkwardPodsDoNotKeepTheOthersOffLargeNodes(t *testing.T) {
	// On any Node, one of the small pods takes the place of a large one.
	plan := Solve(testView(), slices.Concat(
		pods("small", 15, "250m", avoids(hostKey, "small")), pods("medium", 30, "2", spreads(zoneKey, 30)), pods("large", 160, "4", wants(zoneKey, "large"))))
	assert.Less(t, totalPrice(plan.Claims), 44*16.5+15*2.5, "44 c16 hold the others, and a c2 each the small ones")
}
