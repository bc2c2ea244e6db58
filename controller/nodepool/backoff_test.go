package nodepool

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/controller/nodepool/internal/inventory"
	"github.com/nodekeel/nodekeel/internal/records"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
)

func TestATemplateThatCannotLaunchStallsThePoolAndRemovesNoNode(t *testing.T) {
	for message, spoil := range map[string]func(*testEnv, *cluster.NodePoolSpec){
		"spec.template.spec.providerSpec": func(_ *testEnv, s *cluster.NodePoolSpec) {
			s.Template.Spec.ProviderSpec = &runtime.RawExtension{Raw: []byte(`{"invalid":true}`)}
		},
		"spec.template.secrets[0].metadata.name": func(_ *testEnv, s *cluster.NodePoolSpec) { s.Template.Secrets = []corev1.Secret{{}} },
		"spec.instanceNamespace":                 func(_ *testEnv, s *cluster.NodePoolSpec) { s.InstanceNamespace = "missing" },
		"spec.template.spec.instanceType":        func(_ *testEnv, s *cluster.NodePoolSpec) { s.Template.Spec.InstanceType = "c3" },
		"spec.template.spec.image": func(env *testEnv, s *cluster.NodePoolSpec) {
			env.Cloud.Inject(fake.Fault{Method: fake.ImageArchitectures, Err: cloudprovider.ErrInvalid})
			s.Template.Spec.Image = "typo"
		},
	} {
		t.Run(message, func(t *testing.T) {
			np := newPool("p")
			env := newTestEnv(t, np)
			nodes := env.occupy(3, 2, "100m")
			env.stopKubelets(nodes[0])
			edit(env, np, func(np *cluster.NodePool) { spoil(env, &np.Spec) })
			env.reconcileFor(15 * time.Minute)
			assert.Contains(t, env.condition(np, cluster.ConditionStalled).Message, message)
			assert.Len(t, env.claims(), 3)
			assert.Empty(t, env.deleted())
			assert.Empty(t, env.tainted())
			assert.NotContains(t, env.claim(nodes[1]).Annotations, records.Outdated.Key())
		})
	}
}

func TestNoNodeGoesAsDriftedUntilTheNewTemplateHasGivenAWorkingNode(t *testing.T) {
	for failure, stalled := range map[string]string{cluster.ReasonInvalidSpec: cluster.ReasonInvalidSpec, "RegisterTimeout": "LaunchFailed"} {
		t.Run(failure, func(t *testing.T) {
			np := newPool("p", never)
			env := newTestEnv(t, np)
			nodes := env.occupy(4, 2, "100m")
			env.Delete(newPod("app0", "0"))
			edit(env, np, newImage)
			var launches []time.Time
			for start := env.clock.Now(); env.clock.Since(start) < 3*time.Hour; {
				env.reconcileFor(time.Minute)
				require.Empty(t, env.deleted())
				require.LessOrEqual(t, len(env.starting()), 1)
				for _, claim := range env.starting() {
					launches = append(launches, claim.CreationTimestamp.Time)
					env.fail(claim, failure)
					env.reconcileAfter(0)
					env.restart()
				}
			}
			env.reconcileFor(time.Minute)
			require.Greater(t, len(launches), 6, "the pool has stopped trying")
			assert.Less(t, len(launches), 13)
			assert.GreaterOrEqual(t, launches[len(launches)-1].Sub(launches[len(launches)-2]), 32*time.Minute)
			assert.Equal(t, stalled, env.condition(np, cluster.ConditionStalled).Reason)
			assert.NotContains(t, env.claim(nodes[1]).Annotations, records.Outdated.Key())

			edit(env, np, func(np *cluster.NodePool) { np.Spec.Template.Spec.Image = "v3" })
			env.run(20)
			assert.Empty(t, env.condition(np, cluster.ConditionStalled))
			assert.NotContains(t, np.Annotations, records.LaunchBackoff.Key())
			require.NotEmpty(t, env.claims())
			for _, claim := range env.claims() {
				assert.Equal(t, "v3", claim.Spec.Template.Spec.Image)
			}
		})
	}
}

func TestAnExpiredNodeIsNotDrainedOntoTheOthersWhileThePoolBacksOff(t *testing.T) {
	np := newPool("p", never, func(s *cluster.NodePoolSpec) { s.Disruption.ExpireAfter = &metav1.Duration{Duration: time.Hour} })
	env := newTestEnv(t, np, nodeWithRoom("spare", "1"))
	node := env.occupy(1, 2, "100m")[0]
	env.reconcileFor(time.Hour - 10*time.Second)
	big := newPod("big", "8")
	env.Create(big)
	env.closeBatch()
	env.fail(env.starting()[0], "RegisterTimeout")
	env.Delete(big)
	env.reconcileFor(10 * time.Minute)
	require.Empty(t, env.deleted())
	require.Len(t, env.starting(), 1)
	env.boot()
	env.reconcileFor(time.Minute)
	assert.Equal(t, []string{node}, env.deleted())
}

func nodeWithRoom(name, cpu string) *corev1.Node {
	node := nodeNamed(name)
	node.Status = corev1.NodeStatus{Allocatable: testenv.Resources("cpu", cpu, "pods", "30"), Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}}
	return node
}

func TestADrainWithoutAReplacementIsBackedOutWhenTheTemplateChangesUnderIt(t *testing.T) {
	np := newPool("p", never, func(s *cluster.NodePoolSpec) { s.Disruption.ExpireAfter = &metav1.Duration{Duration: time.Hour} })
	env := newTestEnv(t, np)
	env.launch(2)
	env.reconcileAfter(2 * time.Hour)
	require.Len(t, env.tainted(), 1)
	edit(env, np, newImage)
	env.reconcileAfter(5 * time.Second)
	assert.Empty(t, env.deleted())
	assert.Equal(t, 1, env.countEvents("DisruptionBackedOut", "yet to launch"))
}

func TestAnEmptyNodeThatIsDueAnywayNeedsNoProofOfTheTemplate(t *testing.T) {
	np := newPool("p", budgetOf(0))
	env := newTestEnv(t, np)
	node := env.launch(2)
	env.reconcileFor(5 * time.Minute)
	edit(env, np, func(np *cluster.NodePool) { newImage(np); budgetOf(1)(&np.Spec) })
	env.reconcileFor(time.Minute)
	assert.Equal(t, []string{node}, env.deleted())
	assert.Empty(t, env.starting())
}

func TestTheFailureOfAFormerTemplateDoesNotHoldTheCorrectedOne(t *testing.T) {
	np := newPool("p")
	env := newTestEnv(t, np, newPod("web", "1"))
	env.closeBatch()
	edit(env, np, newImage)
	env.reconcileAfter(0)
	env.fail(env.claims()[0], "RegisterTimeout")
	env.reconcileAfter(time.Second)
	assert.Len(t, env.claims(), 1)
	assert.Equal(t, metav1.ConditionTrue, env.condition(np, cluster.ConditionReady).Status)
}

func TestAPoolLaunchesNoSuccessorUntilItKnowsWhyAStartingNodeClaimHasGone(t *testing.T) {
	for name, tc := range map[string]struct {
		watchShows func(*testEnv, *cluster.NodeClaim)
		after      time.Duration
		successors int
	}{
		"it has failed": {func(env *testEnv, claim *cluster.NodeClaim) {
			setCondition(env, claim, cluster.ConditionStalled, "RegisterTimeout")
			env.controller.claimChanged(claim, nil)
		}, 3 * time.Second, 0},
		"a user has deleted it": {func(env *testEnv, claim *cluster.NodeClaim) { env.controller.claimChanged(claim, nil) }, 0, 1},
		"the watch never says":  {func(*testEnv, *cluster.NodeClaim) {}, 3 * time.Second, 1},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, newPool("p"), newPod("web", "1"))
			env.closeBatch()
			claim := env.claims()[0]
			env.Delete(claim)
			env.state.DeleteNodeClaim(claim.Name)
			env.stale = true
			env.closeBatch()
			require.Empty(t, env.claims())

			tc.watchShows(env, claim)
			env.reconcileAfter(tc.after)
			assert.Len(t, env.claims(), tc.successors)
		})
	}
}

// killYoungNodes stops each kubelet at that age, and five minutes later evicts its pods, as Kubernetes does.
func (env *testEnv) killYoungNodes(age time.Duration) {
	for _, claim := range slices.DeleteFunc(env.claims(), func(c *cluster.NodeClaim) bool { return !inventory.IsInitialized(c) }) {
		switch dead := inventory.UnhealthyCondition(claim); {
		case dead == nil && env.clock.Since(inventory.InitializedAt(claim)) >= age:
			env.stopKubelets(claim.Name)
			edit(env, nodeNamed(claim.Name), withTaint(corev1.TaintNodeUnreachable))
		case dead != nil && env.clock.Since(dead.LastTransitionTime.Time) >= 5*time.Minute:
			env.evictFrom(claim.Name)
		}
	}
}

func (env *testEnv) runMinutes(minutes int, each func()) {
	for range minutes {
		env.reconcileFor(time.Minute)
		env.drain()
		each()
		env.boot()
		env.schedule()
	}
}

func TestNodesThatDieSoonAfterJoiningBackThePoolOff(t *testing.T) {
	np := newPool("p")
	env := newTestEnv(t, append(newPods("solo", 20, "2", exclusive), np)...)
	env.runMinutes(120, func() { env.killYoungNodes(time.Minute) })
	t.Logf("%d machines in two hours", env.countEvents("Launching"))
	assert.LessOrEqual(t, env.countEvents("Launching"), 50)
	assert.Contains(t, env.condition(np, cluster.ConditionStalled).Message, "turned unhealthy")
	assert.Positive(t, env.countEvents("NoNodeLaunched", "turned unhealthy"), "the pods are told why")
	assert.LessOrEqual(t, len(env.claims()), 1, "dead machines are still paid for")

	env.runMinutes(45, func() {})
	assert.Equal(t, metav1.ConditionTrue, env.condition(np, cluster.ConditionReady).Status)
	for _, pod := range env.pods() {
		assert.NotEmpty(t, pod.Spec.NodeName)
	}
}

func TestRepairThatKeepsBuyingBacksOff(t *testing.T) {
	np := newPool("p", never, func(s *cluster.NodePoolSpec) { s.Repair.UnhealthyAfter = &metav1.Duration{Duration: 10 * time.Second} })
	env := newTestEnv(t, np, newPod("web", "2"))
	env.runMinutes(120, func() { env.killYoungNodes(time.Minute) })
	assert.Greater(t, env.countEvents("Repairing"), 4)
	assert.LessOrEqual(t, env.countEvents("Launching"), 10)
	assert.Equal(t, "LaunchFailed", env.condition(np, cluster.ConditionStalled).Reason)
}

func TestARolloutToNodesThatDieYoungCostsNoFurtherNodeOnceThatIsKnown(t *testing.T) {
	np := newPool("p", never, budgetOf(1), func(s *cluster.NodePoolSpec) { s.Repair.MaxUnhealthy = ptr.To(s.Disruption.Budgets[0].Nodes) })
	env := newTestEnv(t, np)
	old := env.occupy(6, 2, "2")
	env.reconcileFor(time.Hour)
	edit(env, np, newImage)
	env.runMinutes(90, func() {
		for _, claim := range env.claims() {
			if inventory.IsInitialized(claim) && !slices.Contains(old, claim.Name) && inventory.UnhealthyCondition(claim) == nil {
				env.stopKubelets(claim.Name)
			}
		}
	})
	left := slices.DeleteFunc(env.claims(), func(c *cluster.NodeClaim) bool { return !slices.Contains(old, c.Name) })
	assert.Len(t, left, 5)
}

func TestMachinesThatAreLostSoonAfterJoiningAreFailedLaunches(t *testing.T) {
	for name, tc := range map[string]struct {
		lost     int
		age      time.Duration
		capacity cluster.CapacityType
		backsOff bool
	}{
		"two young ones":      {2, time.Minute, cluster.CapacityOnDemand, true},
		"but not one alone":   {1, time.Minute, cluster.CapacityOnDemand, false},
		"nor old ones":        {2, time.Hour, cluster.CapacityOnDemand, false},
		"nor young spot ones": {2, time.Minute, cluster.CapacitySpot, false},
	} {
		t.Run(name, func(t *testing.T) {
			np := newPool("p", never, requiring(cluster.CapacityTypeLabel, "In", string(tc.capacity)))
			env := withMixedCloud(t, np)
			nodes := env.occupy(tc.lost, 2, "2")
			env.reconcileAfter(tc.age)
			for _, node := range nodes {
				edit(env, claimNamed(node), func(c *cluster.NodeClaim) {
					meta.SetStatusCondition(&c.Status.Conditions, metav1.Condition{Type: cluster.ConditionReady, Status: metav1.ConditionFalse, Reason: "InstanceFailed"})
				})
				env.syncWatches()
				env.Delete(claimNamed(node))
			}
			env.drain()
			env.closeBatch()
			assert.Equal(t, tc.backsOff, env.condition(np, cluster.ConditionReady).Reason == "LaunchFailed")
			assert.Equal(t, tc.backsOff, len(env.starting()) == 0)
		})
	}
}

func TestAPoolWithNothingToLaunchDoesNotStayStalled(t *testing.T) {
	np, web := newPool("p", never), newPod("web", "2")
	env, nodes := withOldNodes(t, np, 1)
	env.Create(web)
	env.closeBatch()
	env.fail(env.starting()[0], cluster.ReasonInvalidSpec)
	env.Delete(web)
	env.stopKubelets(nodes[0])
	env.reconcileFor(30 * time.Minute)
	require.Equal(t, cluster.ReasonInvalidSpec, env.condition(np, cluster.ConditionStalled).Reason)
	require.Empty(t, env.deleted())
	env.reconcileFor(time.Minute)
	assert.Empty(t, env.condition(np, cluster.ConditionStalled))
	assert.NotContains(t, np.Annotations, records.LaunchBackoff.Key())
	assert.Equal(t, nodes, env.deleted(), "repair goes on")
}

func TestABackoffRecordThatIsNotThisSpecsOrIsDamagedHoldsNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		old, replacement string
		claims           int
	}{
		"intact":          {"", "", 0},
		"damaged":         {"{", "", 1},
		"of another spec": {`/1"`, `/7"`, 1},
		"of another pool": {`"spec":"`, `"spec":"x`, 1},
		"without an end":  {"2030", "2130", 1},
	} {
		t.Run(name, func(t *testing.T) {
			np := newPool("p")
			env := newTestEnv(t, np, newPod("web", "1"))
			env.closeBatch()
			env.fail(env.claims()[0], "RegisterTimeout")
			env.reconcileAfter(0)
			require.Equal(t, "LaunchFailed", env.condition(np, cluster.ConditionReady).Reason)
			np.Annotations[records.LaunchBackoff.Key()] = strings.ReplaceAll(np.Annotations[records.LaunchBackoff.Key()], tc.old, tc.replacement)
			require.NoError(t, env.Client.Update(t.Context(), np))
			env.restart()
			env.closeBatch()
			assert.Len(t, env.claims(), tc.claims)
		})
	}
}

func TestAFewFailuresInOneBatchDoNotStallThePool(t *testing.T) {
	np := newPool("p")
	env := newTestEnv(t, append(newPods("solo", 3, "2", exclusive), np)...)
	env.closeBatch()
	for _, claim := range env.claims() {
		env.clock.Step(time.Minute)
		env.fail(claim, "RegisterTimeout")
		env.reconcileAfter(0)
	}
	env.reconcileFor(31 * time.Second)
	assert.Len(t, env.starting(), 3)
	assert.Empty(t, env.condition(np, cluster.ConditionStalled))
}

// panicky is a cloud whose check of a providerSpec panics once.
type panicky struct {
	*fake.Cloud
	calm bool
}

func (c *panicky) ValidateProviderSpec([]byte) error {
	if !c.calm {
		c.calm = true
		panic("a bug")
	}
	return nil
}

func TestAPanicInTheProviderCostsOnePoolAnAttempt(t *testing.T) {
	first, second := newPool("a"), newPool("b")
	env := newTestEnv(t, first, second)
	env.restartWith(&panicky{Cloud: env.Cloud})
	env.reconcileAfter(0)
	assert.Contains(t, env.condition(first, cluster.ConditionReady).Message, "panicked")
	assert.Equal(t, metav1.ConditionTrue, env.condition(second, cluster.ConditionReady).Status)
	require.Positive(t, env.requeue)
	env.reconcileAfter(env.requeue)
	assert.Equal(t, metav1.ConditionTrue, env.condition(first, cluster.ConditionReady).Status)
}
