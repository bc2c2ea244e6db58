//go:build e2e

package nodepool

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
)

// apart returns a replica for each zone, which prefers a Node and a zone of its own.
func apart(namespace, app string, milliCPU int) *appsv1.Deployment {
	pod := template(app, milliCPU, 100)
	pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: ofApp(app)},
		}},
	}}
	pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: ofApp(app)},
	}
	return deployment(namespace, app, len(zones), pod)
}

// Without their preferences, each app's replicas would be cheaper on one Node, at launch and after consolidation.
func TestE2EReplicasThatPreferToBeApartAreLaunchedAndConsolidatedApart(t *testing.T) {
	env := newTestEnv(t)
	inEveryZone := func(app string) func(*assert.CollectT, clusterSummary) {
		return func(c *assert.CollectT, _ clusterSummary) {
			zoneOf := map[string]string{}
			for _, node := range testenv.List[corev1.Node](env.Env) {
				zoneOf[node.Name] = node.Labels[corev1.LabelTopologyZone]
			}
			var used []string
			for _, pod := range testenv.List[corev1.Pod](env.Env, client.MatchingLabels{"app": app}) {
				used = append(used, zoneOf[pod.Spec.NodeName])
			}
			require.ElementsMatch(c, zones, used, app)
		}
	}

	// The smallest Node that holds one of these replicas holds no second, whichever Node opens first.
	pool, ballast := newPools(env.Namespace)[0], apart(env.Namespace, "ballast", 4500)
	env.Create(pool, ballast)
	env.waitUntilStable(0, inEveryZone("ballast"))
	env.Create(apart(env.Namespace, "web", 200))
	grown := env.waitUntilStable(0, inEveryZone("web"))

	env.patch(ballast, `{"spec":{"replicas":%d}}`, 0)
	env.patch(pool, `{"spec":{"disruption":{"consolidation":%q}}}`, cluster.ConsolidateWhenUnderused)
	shrunk := env.waitUntilStable(4*time.Second, func(c *assert.CollectT, now clusterSummary) {
		for _, claim := range grown.claims {
			require.NotContains(c, now.claims, claim)
		}
		inEveryZone("web")(c, now)
		for _, node := range testenv.List[corev1.Node](env.Env) {
			require.Empty(c, node.Spec.Taints)
		}
	})
	assert.Len(t, shrunk.claims, len(zones))
	assert.InEpsilon(t, grown.price/4, shrunk.price, 1e-9, "Nodes of 2 cores replace those of 8")
	assert.Equal(t, 2*len(zones), env.Cloud.Calls("Create"))
	for _, event := range testenv.List[corev1.Event](env.Env, client.MatchingFields{"reason": "FailedScheduling"}) {
		assert.NotContains(t, event.InvolvedObject.Name, "web", "a moved pod had to wait")
	}
}

// Any one of the Nodes has room for all replicas, and the scheduler binds a pod wherever it fits.
func TestE2ESmallReplicasThatPreferToBeApartWaitForTheirOwnNodes(t *testing.T) {
	env := newTestEnv(t)
	agent := corev1.Taint{Key: "example.com/agent", Effect: corev1.TaintEffectNoSchedule}
	bound := func() (pods int) {
		for _, pod := range testenv.List[corev1.Pod](env.Env) {
			if pod.Spec.NodeName != "" {
				pods++
			}
		}
		return pods
	}
	env.Create(apart(env.Namespace, "web", 100))
	env.Eventually(func(t *assert.CollectT) {
		pods := testenv.List[corev1.Pod](env.Env)
		require.Len(t, pods, len(zones))
		for _, pod := range pods {
			require.NotEmpty(t, pod.Status.Conditions, "the scheduler has yet to try it")
		}
	})
	pool := newPools(env.Namespace)[0]
	pool.Spec.StartupTaints = []corev1.Taint{agent}
	env.Create(pool)
	env.Eventually(func(t *assert.CollectT) {
		claims := testenv.List[cluster.NodeClaim](env.Env)
		require.Len(t, claims, len(zones))
		for _, claim := range claims {
			require.True(t, testenv.IsTrue(claim, cluster.ConditionRegistered))
		}
	})
	for i, node := range testenv.List[corev1.Node](env.Env) {
		testenv.Edit(env.Env, node.Name, func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == agent.Key })
		})
		env.Eventually(func(t *assert.CollectT) { require.Greater(t, bound(), i, "no replica waits for another's Node") })
	}

	assert.Empty(t, env.waitUntilStable(0, func(*assert.CollectT, clusterSummary) {}).empty)
	assert.Equal(t, len(zones), env.Cloud.Calls("Create"))
}
