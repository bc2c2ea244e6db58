package nodepool

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
)

func TestAPoolMovesNoPodsWhileItLaunchesForOthersButNotForEver(t *testing.T) {
	for name, boots := range map[string]bool{"the Node comes": true, "it never does": false} {
		t.Run(name, func(t *testing.T) {
			np := newPool("p")
			env := newTestEnv(t, np)
			nodes := env.occupy(2, 4, "1")
			env.Create(newPod("large", "16"))
			env.closeBatch()
			require.Len(t, env.starting(), 1)
			env.reconcileFor(5 * time.Minute)
			require.Empty(t, env.tainted())
			assert.Equal(t, "WaitingForLaunches", env.condition(np, cluster.ConditionDisruptionWaiting).Reason)
			if boots {
				env.boot()
				env.schedule()
				env.reconcileFor(15 * time.Second)
				require.Empty(t, env.tainted(), "the scheduler has not had its time")
				env.reconcileFor(15 * time.Second)
			} else {
				env.reconcileFor(6 * time.Minute)
			}
			assert.Len(t, env.tainted(), 1)
			assert.Subset(t, nodes, env.tainted())
			assert.Empty(t, env.condition(np, cluster.ConditionDisruptionWaiting).Reason)
		})
	}
}

func TestAnEmptyNodeGoesWhileItsPoolLaunchesOthers(t *testing.T) {
	env := newTestEnv(t, newPool("p"))
	empty := env.launch(2)
	env.Create(newPod("large", "16"))
	env.reconcileFor(5 * time.Minute)
	require.Len(t, env.starting(), 1)
	assert.Equal(t, []string{empty}, env.deleted())
}

func TestLaunchesDoNotRestartTheWaitForANodeThatNeverSettles(t *testing.T) {
	env := newTestEnv(t, newPool("p"))
	nodes := env.occupy(2, 4, "1")
	env.Create(on(nodes[0], newPod("more", "1500m")))
	for i := 0; len(env.tainted()) == 0; i++ {
		require.Less(t, i, 40)
		if i%6 == 5 {
			env.Create(newPod(fmt.Sprint("large", i), "16"))
			env.closeBatch()
			env.boot()
			env.schedule()
		}
		visitor := on(nodes[1], newPod("visitor", "1m"))
		env.Create(visitor)
		env.syncWatches()
		env.Delete(visitor)
		env.reconcileAfter(15 * time.Second)
	}
	assert.Equal(t, nodes[:1], env.tainted())
}
