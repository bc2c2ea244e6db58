package packer

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSpreadPodsKeepTheirPreferredNodesWhateverTheirNames(t *testing.T) {
	view := testView(testNode("a", "a", 4, pods("web", 1, "1")...), testNode("b", "b", 3), testNode("c", "c", 3))
	waiting := pods("web", 9, "1", spreads(zoneKey, 1))
	for i, pod := range waiting {
		pod.Prefer = view.Nodes[i/3].Name
	}
	plan := Solve(view, waiting)
	require.Len(t, plan.Placed, len(waiting))
	for _, placed := range plan.Placed {
		assert.Equal(t, placed.Pod.Prefer, placed.Node, placed.Pod.Object.Name)
	}
}

func TestZonesTakeTurnsInTheOrderOfTheSchedulersQueue(t *testing.T) {
	waiting := pods("web", 12, "1", spreads(zoneKey, 1))
	queue := make([]*Pod, len(waiting))
	for place, i := range []int{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11} {
		queue[place], waiting[i].Object.ResourceVersion = waiting[i], fmt.Sprint(95+place)
	}
	zoneOf := map[*Pod]string{}
	for _, claim := range Solve(testView(), waiting).Claims {
		for _, pod := range claim.Pods {
			zoneOf[pod] = claim.Offering.Zone
		}
	}
	for turn := range slices.Chunk(queue, 3) {
		assert.ElementsMatch(t, []string{"a", "b", "c"}, []string{zoneOf[turn[0]], zoneOf[turn[1]], zoneOf[turn[2]]})
	}
}

// mostOnANode returns the highest number of the app's pods that a claim has.
func mostOnANode(claims []Claim, app string) (most int) {
	for _, claim := range claims {
		others := slices.DeleteFunc(slices.Clone(claim.Pods), func(pod *Pod) bool { return pod.Object.Labels["app"] == app })
		most = max(most, len(claim.Pods)-len(others))
	}
	return most
}

func TestANewNodeGetsNoMoreSpreadPodsThanTheirSkewIfThatCostsLittle(t *testing.T) {
	for _, skew := range []int{1, 2} {
		plan := Solve(testView(), slices.Concat(pods("web", 12*skew, "1", spreads(zoneKey, int32(skew))), pods("plain", 192-12*skew, "1")))
		assert.Len(t, bought(plan.Claims), 12)
		assert.Equal(t, skew, mostOnANode(plan.Claims, "web"))
	}
}

func TestSpreadPodsShareNodesIfOneEachWouldCostMuchMore(t *testing.T) {
	// The plan has enough Nodes, but they have no room to spare.
	plan := Solve(testView(), slices.Concat(pods("web", 12, "250m", spreads(zoneKey, 1)), pods("large", 12, "16")))
	assert.Len(t, bought(plan.Claims), 15)
	assert.Equal(t, 4, mostOnANode(plan.Claims, "web"))
}
