package packer

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPodsThatNeedANodeEachGetThoseThatOtherPodsNeedAnyway(t *testing.T) {
	const seeds, mostReplicas = 4, 60
	nodes := 0
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		var waiting []*Pod
		for i := range 60 {
			app, cpu := fmt.Sprint("app", i), []int{100, 250, 500, 1000, 2000}[random.IntN(5)]
			rule := []edit{avoids(hostKey, app), wants(zoneKey, app), spreads(zoneKey, 1)}[i%3]
			waiting = append(waiting, pods(app, 1+random.IntN(mostReplicas), fmt.Sprint(cpu, "m"), needs("memory", fmt.Sprint(cpu<<random.IntN(4), "Mi")), rule)...)
		}
		plan := Solve(newShrinkingFleet(seed, 0, false, 2, 4, 8, 16, 32, 64, 96).view(), waiting)
		assert.Empty(t, plan.Refused)
		nodes += len(plan.Claims)
	}
	assert.Less(t, nodes, seeds*mostReplicas*14/10)
}
