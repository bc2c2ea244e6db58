package nodekeel_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
)

func (env *launchEnv) setFloor(nodes int32) {
	testenv.Edit(env.Env, "pool", func(p *cluster.NodePool) { p.Spec.MinNodes = nodes })
}

func TestATypeThatNeverJoinsIsAvoidedAndNamed(t *testing.T) {
	for name, ask := range map[string]func(*launchEnv){
		"for a floor": func(env *launchEnv) { env.setFloor(1) },
		"for a pod":   func(env *launchEnv) { env.addPod("web", "cpu", "1") },
	} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(3, 2)}, func(env *launchEnv) {
				env.keepFromJoining("t0")
				env.addPool("pool", 0, "OnDemand")
				ask(env)
				env.Advance(17 * time.Minute)
				assert.Equal(env, "t1", env.readyClaim().Status.InstanceType)
				assert.Len(env, env.createTimes(), 2)
				assert.Regexp(env, "avoids t0.*RegisterTimeout", testenv.RequireCondition(env, env.pool(), cluster.ConditionReady, "True/Ready"))
			})
		})
	}
}

func TestAWrongGuessThatSpotHasRunOutIsSoonCorrected(t *testing.T) {
	simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(12, 3)}, func(env *launchEnv) {
		env.refuseWith(func(req cloudprovider.CreateRequest) error {
			if req.CapacityType == cloudprovider.CapacitySpot && slices.Contains([]string{"t0", "t1"}, req.InstanceType) {
				return soldOut
			}
			return nil
		})
		env.addPool("pool", 0, "Spot", "OnDemand")
		env.addPod("web", "cpu", "1")
		env.Advance(20 * time.Second)
		first := env.readyClaim().Status
		require.Equal(env, cluster.CapacityOnDemand, first.CapacityType)
		env.Delete(testenv.Get[corev1.Pod](env.Env, "web"))
		env.setFloor(1)
		env.Advance(10 * time.Minute)
		status := env.readyClaim().Status
		assert.Equal(env, "t2 Spot", fmt.Sprint(status.InstanceType, " ", status.CapacityType))
	})
}
