package nodepool

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
)

var asksForSuccessor = testenv.Annotated[corev1.Pod](cluster.SurgeAnnotation, "true")

// withLoneReplica has an oversized Node with the only pod of the Deployment web, whose budget needs one pod.
func withLoneReplica(t *testing.T, np *cluster.NodePool, changes ...func(*corev1.Pod)) (env *testEnv, node string, set *appsv1.ReplicaSet) {
	env = newTestEnv(t, np)
	node, set = env.launch(16), env.AddDeployment(testenv.NewDeployment("web", 1))
	pod := on(node, newPod("web", "1", append(changes, testenv.ReplicaOf(set))...))
	pod.Status = testenv.NewPod("", node).Status
	budget := newPDB("keep-one", "web", 0)
	budget.Status.ExpectedPods, budget.Status.CurrentHealthy, budget.Status.DesiredHealthy = 1, 1, 1
	env.Create(pod, budget)
	return env, node, set
}

func setStrategy(env *testEnv, strategy appsv1.DeploymentStrategyType) {
	testenv.Edit(env.Env, "web", func(d *appsv1.Deployment) { d.Spec.Strategy.Type = strategy })
}

func TestABudgetThatASuccessorSatisfiesHoldsNoNode(t *testing.T) {
	for reason, cause := range map[string]func(*cluster.NodePool){"Underused": func(*cluster.NodePool) {}, "Drifted": newImage} {
		t.Run(reason, func(t *testing.T) {
			np := newPool("p")
			env, node, _ := withLoneReplica(t, np)
			edit(env, np, cause)
			env.reconcileFor(10 * time.Minute)
			require.Empty(t, env.tainted())
			testenv.Edit(env.Env, "web", asksForSuccessor)
			env.runReplacement()
			assert.Equal(t, []string{node}, env.deleted())
		})
	}
}

func TestABudgetHoldsANodeIfNoSuccessorWouldHelp(t *testing.T) {
	editPod := func(change func(*corev1.Pod)) func(*testEnv) {
		return func(env *testEnv) { testenv.Edit(env.Env, "web", change) }
	}
	for want, change := range map[string]func(*testEnv){
		"the strategy Recreate":    func(env *testEnv) { setStrategy(env, appsv1.RecreateDeploymentStrategyType) },
		"belongs to no Deployment": editPod(func(pod *corev1.Pod) { pod.OwnerReferences[0].Kind = "StatefulSet" }),
		"tolerates the cordon": editPod(func(pod *corev1.Pod) {
			pod.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists}}
		}),
		"a required anti-affinity": editPod(func(pod *corev1.Pod) {
			exclusive(pod)
			pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = corev1.LabelTopologyZone
		}),
		"not in the role": func(env *testEnv) {
			env.Controller.Refuse("get deployments", apierrors.NewForbidden(appsv1.Resource("deployments"), "web", errors.New("not in the role")))
		},
		"allows no eviction": func(env *testEnv) {
			testenv.EditStatus(env.Env, "keep-one", func(budget *policyv1.PodDisruptionBudget) { budget.Status.DesiredHealthy = 2 })
		},
	} {
		t.Run(want, func(t *testing.T) {
			env, _, _ := withLoneReplica(t, newPool("p"), asksForSuccessor)
			change(env)
			env.runReplacement()
			assert.Empty(t, env.tainted())
			assert.Positive(t, env.countEvents("DisruptionBlocked", "keep-one", want), env.Events.String())
		})
	}
}

func TestAPoolNoticesThatADeploymentHasComeToAllowASuccessor(t *testing.T) {
	env, node, _ := withLoneReplica(t, newPool("p"), asksForSuccessor)
	setStrategy(env, appsv1.RecreateDeploymentStrategyType)
	env.reconcileFor(10 * time.Minute)
	require.Empty(t, env.tainted())
	setStrategy(env, appsv1.RollingUpdateDeploymentStrategyType)
	env.reconcileFor(6 * time.Minute)
	assert.Equal(t, []string{node}, env.tainted())
}

func TestAPodAndItsSuccessorGetOneNodeBetweenThem(t *testing.T) {
	// With its anti-affinity, a pod that was planned for twice would get two Nodes.
	env, node, set := withLoneReplica(t, newPool("p", never), asksForSuccessor, exclusive)
	env.Delete(&cluster.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node}})
	testenv.Edit(env.Env, "web", func(pod *corev1.Pod) { pod.OwnerReferences = set.OwnerReferences })
	env.Create(newPod("web-next", "1", asksForSuccessor, exclusive, testenv.ReplicaOf(set)))
	env.reconcileFor(2 * time.Minute)
	assert.Len(t, env.starting(), 1)
}

func TestASuccessorIsPlannedBesideThePodThatWaitsForIt(t *testing.T) {
	oneToAZone := func(pod *corev1.Pod) {
		exclusive(pod)
		pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0].TopologyKey = corev1.LabelTopologyZone
	}
	for name, tiedToZone := range map[string]bool{"in another zone": false, "in the same zone if no other will do": true} {
		t.Run(name, func(t *testing.T) {
			env, node, set := withLoneReplica(t, newPool("p", never), asksForSuccessor, oneToAZone)
			zone := testenv.Get[corev1.Node](env.Env, node).Labels[corev1.LabelTopologyZone]
			env.Delete(&cluster.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: node}})
			testenv.Edit(env.Env, "web", func(pod *corev1.Pod) { pod.OwnerReferences = set.OwnerReferences })
			successor := newPod("web-next", "1", asksForSuccessor, oneToAZone, testenv.ReplicaOf(set))
			if tiedToZone {
				successor.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: zone}
			}
			plan := env.preview(successor.DeepCopy())
			require.Len(t, plan.Launches, 1)
			assert.Equal(t, tiedToZone, plan.Launches[0].Zone == zone)
			env.Create(successor)
			env.reconcileFor(2 * time.Minute)
			claims := env.starting()
			require.Len(t, claims, 1)
			env.boot()
			assert.Equal(t, tiedToZone, testenv.Get[corev1.Node](env.Env, claims[0].Name).Labels[corev1.LabelTopologyZone] == zone)
		})
	}
}
