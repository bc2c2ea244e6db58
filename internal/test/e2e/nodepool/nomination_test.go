//go:build e2e

package nodepool

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
)

// Each Node is planned for one large and one small pod. The small pods have waited longer, so left to itself the
// scheduler puts them all on the first Node, and a large pod then needs one more.
func TestE2ETheSchedulerFollowsThePlanAsNodesOpenOneByOne(t *testing.T) {
	requireFollowsPlan(t, 3, zones[:1], template("small", 900, 100), template("large", 2700, 100))
}

// Any two of these pods fill a Node. But the scheduler would count two of the spread ones against each other.
func TestE2EPodsThatSpreadOverZonesFollowThePlan(t *testing.T) {
	spread := template("spread", 1800, 100)
	spread.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		TopologyKey: corev1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: ofApp("spread"),
	}}
	requireFollowsPlan(t, 6, zones, spread, template("plain", 1700, 100))
}

// A nomination is a hint, which is lost if the scheduler sees the Node open before it sees the pod's change. That
// happens now and then on a busy machine, so there are three attempts. Without nominations all of them fail.
func requireFollowsPlan(t *testing.T, nodes int, zones []string, apps ...corev1.PodTemplateSpec) {
	followed := false
	for attempt := 1; attempt <= 3 && !followed; attempt++ {
		t.Run(fmt.Sprint("attempt ", attempt), func(t *testing.T) { followed = followsPlan(t, nodes, zones, apps) })
	}
	require.True(t, followed, "the scheduler has left the plan every time")
}

// followsPlan gives each app a replica for each Node, and opens the Nodes one by one, the zones in turn.
func followsPlan(t *testing.T, nodes int, zones []string, apps []corev1.PodTemplateSpec) bool {
	only := cloudprovider.InstanceType{Name: "only", Capacity: testenv.Resources("cpu", "4", "memory", "16Gi", "pods", "30")}
	for _, zone := range zones {
		only.Offerings = append(only.Offerings, cloudprovider.Offering{Zone: zone, Price: 1})
	}
	env := newTestEnvOn(t, fake.Options{InstanceTypes: []cloudprovider.InstanceType{only}})
	areRefused := func(count int, why string) bool {
		pending := slices.DeleteFunc(testenv.List[corev1.Pod](env.Env), func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
		return len(pending) == count && !slices.ContainsFunc(pending, func(pod *corev1.Pod) bool {
			return !strings.Contains(fmt.Sprint(pod.Status.Conditions), why)
		})
	}
	for i, app := range apps {
		env.Create(deployment(env.Namespace, app.Labels["app"], nodes, app))
		env.Eventually(func(t *assert.CollectT) { require.True(t, areRefused((i+1)*nodes, corev1.PodReasonUnschedulable)) })
	}

	agent := corev1.Taint{Key: "example.com/agent", Effect: corev1.TaintEffectNoSchedule}
	pool := newPools(env.Namespace)[0]
	pool.Spec.Requirements, pool.Spec.StartupTaints = nil, []corev1.Taint{agent}
	env.Create(pool)
	env.Eventually(func(t *assert.CollectT) {
		claims := testenv.List[cluster.NodeClaim](env.Env)
		require.Len(t, claims, nodes)
		for _, claim := range claims {
			require.True(t, testenv.IsTrue(claim, cluster.ConditionRegistered))
		}
	})
	for i := range nodes {
		node := testenv.List[corev1.Node](env.Env, client.MatchingLabels{corev1.LabelTopologyZone: zones[i%len(zones)]})[i/len(zones)]
		testenv.Edit(env.Env, node.Name, func(node *corev1.Node) {
			node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == agent.Key })
		})
		if wait.PollUntilContextTimeout(env.Context(), tick, 30*time.Second, true, func(context.Context) (bool, error) {
			return areRefused(len(apps)*(nodes-i-1), fmt.Sprint(i+1, " Insufficient cpu")), nil
		}) != nil {
			t.Logf("Node %d was not filled as planned", i+1)
			return false
		}
	}
	for _, pod := range testenv.List[corev1.Pod](env.Env) {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == cluster.AnnotationPrefix+"Nominated" && c.Message != pod.Spec.NodeName
		}) {
			t.Logf("%s was nominated to another Node", pod.Name)
			return false
		}
	}

	assert.Equal(t, nodes, env.Cloud.Calls("Create"))
	assert.LessOrEqual(t, env.Controller.CountWrites("patch pods/status"), len(apps)*nodes, "at most one write for each pod")
	return true
}
