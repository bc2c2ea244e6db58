package nodepool

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/internal/offering"
)

// firstChoice returns the offering that the NodeClaim gets if the cloud refuses none.
func (env *testEnv) firstChoice(claim *cluster.NodeClaim) offering.Key {
	offerings, err := offering.NewCatalog(env.Cloud, env.clock).ForClaim(env.Context(), claim)
	require.NoError(env, err)
	return offerings[0].Key
}

// neverJoins fails the NodeClaim as one that had a machine.
func (env *testEnv) neverJoins(claim *cluster.NodeClaim) {
	key := env.firstChoice(claim)
	edit(env, claim, func(c *cluster.NodeClaim) {
		c.Status.InstanceType, c.Status.Zone, c.Status.ProviderID = key.InstanceType, key.Zone, "fake://"+c.Name
	})
	env.fail(claim, "RegisterTimeout")
}

// runWithBroken plays every part for that long. It returns the offerings of the machines that it kept from joining.
func (env *testEnv) runWithBroken(span time.Duration, broken func(offering.Key) bool) (failed []string) {
	for start := env.clock.Now(); env.clock.Since(start) < span; {
		env.reconcileFor(5 * time.Minute)
		for _, claim := range env.starting() {
			if key := env.firstChoice(claim); broken(key) {
				failed = append(failed, key.InstanceType+"/"+key.Zone)
				env.neverJoins(claim)
			}
		}
		env.drain()
		env.boot()
	}
	return failed
}

func TestATypeThatFailsAgainIsLeftAloneForLonger(t *testing.T) {
	env := newTestEnv(t, newPool("p", floorOf(1)))
	smallest := func(k offering.Key) bool { return k.InstanceType == "c2" }
	require.Len(t, env.runWithBroken(3*time.Hour, smallest), 1)
	working := env.nodeNames()
	assert.Len(t, env.runWithBroken(8*time.Hour, smallest), 1, "the cheaper type gets one more chance")
	assert.Equal(t, working, env.nodeNames())

	env.clock.Step(17 * time.Hour)
	env.runWithBroken(30*time.Minute, func(offering.Key) bool { return false })
	assert.Equal(t, []string{"p/c2"}, env.claimTypes())
}

func TestAZoneWhoseMachinesNeverJoinIsAvoided(t *testing.T) {
	for _, floor := range []int32{1, 4} {
		np := newPool("p", floorOf(floor))
		env := newTestEnv(t, np)
		failed := env.runWithBroken(time.Hour, func(k offering.Key) bool { return k.Zone == "a" })
		assert.LessOrEqual(t, len(failed), 4, failed)
		assert.Len(t, env.nodes(), int(floor))
		assert.Regexp(t, `avoids .*\ba, where`, env.condition(np, cluster.ConditionReady).Message)
	}
}

func TestOneFailureOfATypeThatWorksChangesNoChoice(t *testing.T) {
	env := newTestEnv(t, append(newPods("solo", 2, "2", exclusive), newPool("p", never))...)
	env.closeBatch()
	env.neverJoins(env.claims()[0])
	env.boot()
	env.schedule()
	env.reconcileFor(time.Minute)
	assert.Equal(t, []string{"p/c2", "p/c2"}, env.claimTypes())
}

func TestATypeWhoseNodesDieYoungIsAvoided(t *testing.T) {
	env := newTestEnv(t, append(newPods("solo", 2, "2", exclusive), newPool("p", never))...)
	env.runMinutes(30, func() {
		for _, claim := range env.claims() {
			if claim.Status.InstanceType == "c2" && inventory.UnhealthyCondition(claim) == nil {
				env.stopKubelets(claim.Name)
				edit(env, nodeNamed(claim.Name), withTaint(corev1.TaintNodeUnreachable))
				env.evictFrom(claim.Name)
			}
		}
	})
	for _, pod := range env.pods() {
		require.NotEmpty(t, pod.Spec.NodeName)
		assert.Equal(t, "c4", env.claim(pod.Spec.NodeName).Status.InstanceType)
	}
}

func TestPodsDoNotWaitForTheBackoffOfAFloor(t *testing.T) {
	for name, onTrial := range map[string]bool{"while it waits": false, "while it tries a Node": true} {
		t.Run(name, func(t *testing.T) {
			np := newPool("p", floorOf(1))
			env := newTestEnv(t, np)
			for range 7 {
				env.reconcileFor(33 * time.Minute)
				require.Len(t, env.starting(), 1)
				env.neverJoins(env.starting()[0])
			}
			env.reconcileFor(31 * time.Minute)
			require.Empty(t, env.claims(), "the floor itself waits")
			assert.Regexp(t, `\(c\d+/./OnDemand\): RegisterTimeout`, env.condition(np, cluster.ConditionBelowMinNodes).Message)
			if onTrial {
				env.reconcileFor(2 * time.Minute)
				require.Len(t, env.claims(), 1)
			}
			before := len(env.claims())
			env.Create(newPods("solo", 3, "16")...)
			env.reconcileFor(time.Minute)
			assert.Len(t, env.claims(), before+1)
		})
	}
}
