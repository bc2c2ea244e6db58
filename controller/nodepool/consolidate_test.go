package nodepool

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/internal/records"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
)

func defaultDisruption(s *cluster.NodePoolSpec) { s.Disruption = cluster.Disruption{} }

// steeredAway names the NodeClaims that stay for now, and whose Nodes are to have the outdated taint.
func (env *testEnv) steeredAway() (names []string) {
	for _, claim := range env.claims() {
		if records.Outdated.Get(claim) && !slices.Contains(env.tainted(), claim.Name) {
			names = append(names, claim.Name)
		}
	}
	return names
}

func TestSteadyPodsDoNotFollowBursts(t *testing.T) {
	env := newTestEnv(t, append(newPods("steady", 6, "500m"), newPool("p", defaultDisruption))...)
	env.run(2)
	// The test's drain makes a pod anew, so each eviction shows as another UID.
	seen := sets.New[types.UID]()
	play := func(minutes int) {
		for range 2 * minutes {
			env.clock.Step(15 * time.Second)
			env.run(1)
			for _, pod := range env.pods() {
				if pod.Labels["app"] == "steady" && pod.Spec.NodeName != "" {
					seen.Insert(pod.UID)
				}
			}
		}
	}
	for range 6 * 4 {
		burst := newPods("burst", 4, "3")
		env.Create(burst...)
		play(3)
		for _, pod := range burst {
			require.True(t, env.Refresh(pod))
			require.NotEmpty(t, pod.(*corev1.Pod).Spec.NodeName)
			env.Delete(pod)
		}
		play(12)
	}
	assert.LessOrEqual(t, seen.Len()-6, 30)
	assert.Subset(t, []string{"p/c2", "p/c4"}, env.claimTypes(), "the Nodes of the last burst have gone")
}

func TestReplicasThatPreferToBeApartStayApart(t *testing.T) {
	antiAffinity := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
				Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: ofApp("web")},
			}},
		}}
	}
	spread := func(pod *corev1.Pod) {
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
			MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: ofApp("web"),
		}}
	}
	for name, tc := range map[string]struct {
		rules []func(*corev1.Pod)
		nodes int
	}{
		"with both rules": {[]func(*corev1.Pod){antiAffinity, spread}, 3},
		"with neither":    {nil, 1},
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, newPool("p", defaultDisruption))
			for i, node := range env.occupy(3, 2, "1m") {
				env.Create(on(node, newPod(fmt.Sprint("web-", i), "250m", tc.rules...)))
			}
			env.run(100)
			assert.Len(t, env.nodes(), tc.nodes)
			assert.Equal(t, tc.nodes == 3, env.countEvents("Disrupting") == 0)
		})
	}
}

func TestASpotNodeIsReplacedBySpotOnlyWithAWideChoice(t *testing.T) {
	for cheaperTypes, replaced := range map[int]bool{1: false, 9: false, 10: true} {
		t.Run(fmt.Sprint(cheaperTypes, " cheaper types"), func(t *testing.T) {
			spot := func(name, cores string, price float64) cloudprovider.InstanceType {
				return cloudprovider.InstanceType{
					Name: name, Capacity: testenv.Resources("cpu", cores, "memory", "64Gi", "pods", "30"),
					Offerings: []cloudprovider.Offering{{Zone: "a", CapacityType: cloudprovider.CapacitySpot, Price: price}},
				}
			}
			offered := []cloudprovider.InstanceType{spot("large", "16", 16)}
			for i := range cheaperTypes {
				offered = append(offered, spot(fmt.Sprint("small", i), "2", 2+float64(i)/10))
			}
			env := newTestEnv(t, newPool("p", defaultDisruption, requiring(cluster.CapacityTypeLabel, "In", string(cluster.CapacitySpot))))
			env.Cloud = fake.NewWithOptions(fake.Options{Zones: []string{"a"}, InstanceTypes: offered})
			env.restart()
			env.Create(on(env.launch(16), newPod("web", "1")))
			env.run(30)
			assert.Equal(t, map[bool][]string{false: {"p/large"}, true: {"p/small0"}}[replaced], env.claimTypes())
		})
	}
}

func TestNoPodIsMovedOntoANodeThatIsLikelyToGo(t *testing.T) {
	protected := func(changes ...func(*corev1.Pod)) client.Object {
		return newPod("guest", "1", append(changes, doNotDisrupt)...)
	}
	for name, tc := range map[string]struct {
		guest       client.Object
		age         time.Duration
		expireAfter time.Duration
		moved       bool
	}{
		"but onto one that stays": {guest: protected(), age: 6 * time.Minute, moved: true},
		"young":                   {guest: protected(), age: 4 * time.Minute},
		"about to expire":         {guest: protected(), age: 50 * time.Minute, expireAfter: 65 * time.Minute},
		"with only a Job":         {guest: protected(func(p *corev1.Pod) { p.Spec.RestartPolicy = corev1.RestartPolicyOnFailure }), age: 6 * time.Minute},
		"with only a pod that has a deadline": {
			guest: protected(func(p *corev1.Pod) { p.Spec.ActiveDeadlineSeconds = ptr.To[int64](3600) }), age: 6 * time.Minute,
		},
	} {
		t.Run(name, func(t *testing.T) {
			np := newPool("p", defaultDisruption, never)
			env := newTestEnv(t, np)
			small := env.launch(2)
			env.Create(on(small, newPod("web", "2")))
			env.reconcileAfter(0)
			env.reconcileAfter(2 * time.Minute)
			env.Create(on(env.launch(4), tc.guest.(*corev1.Pod)))
			env.reconcileAfter(0)
			edit(env, np, func(np *cluster.NodePool) {
				np.Spec.Disruption = cluster.Disruption{ExpireAfter: &metav1.Duration{Duration: tc.expireAfter}}
			})
			env.reconcileAfter(tc.age)
			assert.Equal(t, tc.moved, slices.Contains(env.tainted(), small), env.Events.String())
		})
	}
}

func TestTheNodesThatGoNextAreAvoidedOnlyWhilePodsMove(t *testing.T) {
	for name, end := range map[string]func(*testEnv){
		"until all have gone":          func(*testEnv) {},
		"across a restart":             (*testEnv).restart,
		"or the pool stops doing this": func(env *testEnv) { edit(env, newPool("p"), func(np *cluster.NodePool) { never(&np.Spec) }) },
	} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, newPool("p", budgetOf(1)))
			nodes := env.occupy(4, 4, "1")
			require.Empty(t, env.steeredAway())
			env.reconcileAfter(2 * time.Minute)
			require.Equal(t, nodes[:1], env.tainted())
			require.Equal(t, nodes[1:3], env.steeredAway())
			env.reconcileAfter(15 * time.Second)
			require.Equal(t, nodes[1:3], env.steeredAway(), "the plan stands while the budget is used up")
			end(env)
			env.run(40)
			assert.Empty(t, env.steeredAway())
		})
	}
}

func TestConsolidationWaitsForTheEmptiestNodeToSettleButNotForEver(t *testing.T) {
	for name, busy := range map[string]bool{"it settles": false, "it never does": true} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, newPool("p"))
			nodes := env.occupy(2, 4, "1")
			env.Create(on(nodes[0], newPod("more", "1500m")))
			env.reconcileAfter(0)
			for i := 0; len(env.tainted()) == 0; i++ {
				require.Less(t, i, 20)
				if busy || i < 3 {
					visitor := on(nodes[1], newPod("visitor", "1m"))
					env.Create(visitor)
					env.syncWatches()
					env.Delete(visitor)
				}
				env.reconcileAfter(15 * time.Second)
			}
			assert.Equal(t, map[bool][]string{false: nodes[1:], true: nodes[:1]}[busy], env.tainted())
		})
	}
}

func TestRoomIsKeptForTheSuccessorOfAnEvictedPod(t *testing.T) {
	for name, comes := range map[string]bool{"until it is bound": true, "for a while if it never comes": false} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, newPool("p", budgetOf(1)))
			nodes := env.occupy(2, 2, "2")
			env.Create(nodeWithRoom("roomy", "3"))
			for len(env.deleted()) == 0 {
				env.reconcileAfter(time.Minute)
			}
			env.Delete(newPod("app0", "2"))
			require.Equal(t, nodes[:1], env.deleted())
			env.drain()
			env.run(2)
			require.Empty(t, env.tainted(), "the room for one pod was given to two")
			if comes {
				env.Create(nodeWithRoom("other", "2"), on("other", newPod("app0", "2")))
				env.reconcileAfter(15 * time.Second)
			} else {
				env.reconcileFor(time.Minute)
			}
			assert.Equal(t, nodes[1:], env.tainted())
		})
	}
}

func TestANodeIsNotDrainedOnceTheRoomForItsPodsIsTaken(t *testing.T) {
	for name, tc := range map[string]struct {
		elsewhere string
		drained   bool
	}{"and there is no other": {"1", false}, "unless there is other room": {"2", true}} {
		t.Run(name, func(t *testing.T) {
			env := newTestEnv(t, newPool("p"))
			nodes := env.occupy(1, 2, "2")
			env.Create(nodeWithRoom("roomy", "3"))
			env.reconcileAfter(2 * time.Minute)
			require.Equal(t, nodes, env.tainted())
			env.Create(on("roomy", newPod("newcomer", "2")), nodeWithRoom("other", tc.elsewhere))
			env.reconcileAfter(15 * time.Second)
			assert.Equal(t, tc.drained, slices.Equal(nodes, env.deleted()))
			assert.Equal(t, tc.drained, env.countEvents("DisruptionBackedOut", "has room for pod default/app0") == 0, env.Events.String())
			assert.Len(t, env.claims(), 1)
		})
	}
}

func TestANodeWhosePodsKeepLosingTheirRoomIsTriedLessAndLessOften(t *testing.T) {
	env := newTestEnv(t, newPool("p"))
	env.occupy(1, 2, "2")
	env.Create(nodeWithRoom("roomy", "3"))
	for range 60 {
		if env.reconcileAfter(time.Minute); len(env.tainted()) > 0 {
			newcomer := on("roomy", newPod("newcomer", "2"))
			env.Create(newcomer)
			env.reconcileAfter(15 * time.Second)
			env.Delete(newcomer)
		}
	}
	assert.Empty(t, env.deleted())
	assert.InDelta(t, 5, env.metric("disruptions_total", "backed_out"), 1)
}

func TestAPoolStopsMovingPodsWhileManyOfItsConsolidationsAreRegretted(t *testing.T) {
	for regretted, rests := range map[int]bool{1: false, 2: true} {
		t.Run(fmt.Sprint(regretted, " Nodes"), func(t *testing.T) {
			env := newTestEnv(t, newPool("p"))
			nodes := env.occupy(3, 4, "1")
			for _, name := range nodes[:regretted] {
				edit(env, claimNamed(name), func(c *cluster.NodeClaim) { records.KeepUntil.Set(c, env.clock.Now().Add(time.Hour)) })
			}
			env.reconcileAfter(5 * time.Minute)
			require.Equal(t, rests, len(env.tainted()) == 0)
			if rests {
				env.reconcileFor(time.Hour)
				assert.NotEmpty(t, env.tainted())
			}
		})
	}
}

func TestAPoolRestsForAnHourAndTwiceAsLongForEachFurtherRegret(t *testing.T) {
	for regretted, rest := range map[int]time.Duration{2: time.Hour, 3: 2 * time.Hour} {
		t.Run(fmt.Sprint(regretted, " Nodes"), func(t *testing.T) {
			np := newPool("p")
			env := newTestEnv(t, np)
			nodes := env.occupy(4, 4, "1")
			for _, name := range nodes[:regretted] {
				edit(env, claimNamed(name), func(c *cluster.NodeClaim) { records.KeepUntil.Set(c, env.clock.Now().Add(24*time.Hour)) })
			}
			env.reconcileAfter(rest - 10*time.Minute)
			require.Empty(t, env.tainted())
			assert.Contains(t, env.condition(np, cluster.ConditionDisruptionWaiting).Message, fmt.Sprint("since ", regretted, " Nodes had to be launched"))
			env.reconcileAfter(11 * time.Minute)
			assert.NotEmpty(t, env.tainted())
			assert.Subset(t, nodes[regretted:], env.tainted())
			assert.Empty(t, env.condition(np, cluster.ConditionDisruptionWaiting).Reason)
		})
	}
}

func TestNoOtherNodeIsConsolidatedWhileAReplacementStarts(t *testing.T) {
	env := newTestEnv(t, newPool("p"))
	nodes := env.occupy(2, 16, "3")
	ballast := on(nodes[1], newPod("ballast", "13"))
	env.Create(ballast)
	env.reconcileFor(2 * time.Minute)
	require.Equal(t, nodes[:1], env.tainted())
	require.Len(t, env.starting(), 1)

	env.Delete(ballast)
	env.reconcileFor(3 * time.Minute)
	assert.Equal(t, nodes[:1], env.tainted())

	env.run(40)
	assert.NotContains(t, env.claimTypes(), "p/c16")
}
