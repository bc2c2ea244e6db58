package nodekeel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clienttesting "k8s.io/client-go/testing"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nodekeel/nodekeel"
	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
	"github.com/nodekeel/nodekeel/internal/test/testenv/testmanager"
)

const nominate = "patch pods/status"

var agentTaint = corev1.Taint{Key: "example.com/agent", Effect: corev1.TaintEffectNoSchedule}

// nominationEnv has a pool of 4-CPU Nodes, and pending pods that fill two of those. No scheduler runs.
type nominationEnv struct {
	*testenv.Env
	// workload has the Nodes and the pods.
	workload *testenv.Env
	setup    nodekeel.Options
	// complaints counts the errors about nominations in the log.
	complaints atomic.Int64
}

func withPlanForTwoNodes(t *testing.T, test func(env *nominationEnv)) {
	only := cloudprovider.InstanceType{Name: "only", Capacity: testenv.Resources("cpu", "4", "memory", "16Gi", "pods", "30"), Offerings: []cloudprovider.Offering{{Zone: "a", Price: 1}}}
	testenv.Simulate(t, testenv.Options{Cloud: fake.Options{Zones: []string{"a"}, InstanceTypes: []cloudprovider.InstanceType{only}, BootTime: 10 * time.Second}}, func(base *testenv.Env) {
		base.Create(&cluster.NodePool{
			ObjectMeta: metav1.ObjectMeta{Name: "pool"},
			Spec:       cluster.NodePoolSpec{InstanceNamespace: base.Namespace, Template: cluster.InstanceTemplateSpec{Spec: cluster.InstanceSpec{Image: "linux"}}},
		})
		test(&nominationEnv{Env: base, workload: base, setup: nodekeel.Options{Controllers: everything().Controllers}})
	})
}

// start creates the pods, as changed by changes, and starts the kubelets and the controllers.
func (env *nominationEnv) start(changes ...func(*corev1.Pod)) {
	for name, cpu := range map[string]string{"large-0": "2700m", "large-1": "2700m", "small-0": "900m", "small-1": "900m"} {
		env.workload.Create(testenv.NewPod(name, "", append([]func(*corev1.Pod){requesting(cpu)}, changes...)...))
	}
	env.workload.StartKubelets(fake.KubeletOptions{Heartbeat: time.Minute, SetProviderID: true, IgnoreInstances: env.workload != env.Env, Configure: env.registerWithTaint})
	logger := funcr.New(func(_, line string) {
		if strings.Contains(line, `"error"=`) && strings.Contains(line, "ominat") {
			env.complaints.Add(1)
		}
	}, funcr.Options{})
	testmanager.Start(env.Env, testmanager.Options{Setup: env.setup, Manager: manager.Options{Logger: logger}})
}

func (env *nominationEnv) registerWithTaint(_ context.Context, _ cloudprovider.Machine, node *corev1.Node) error {
	if isOpen(node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: cluster.UnregisteredTaint, Effect: corev1.TaintEffectNoSchedule})
	}
	return nil
}

func requesting(cpu string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = testenv.Resources("cpu", cpu) }
}

func isOpen(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == cluster.UnregisteredTaint })
}

// nodes describes each Node by whether it is open, and by the sizes of the pods that are nominated to it.
func (env *nominationEnv) nodes() (described []string) {
	for _, node := range testenv.List[corev1.Node](env.workload) {
		text := map[bool]string{true: "open", false: "closed"}[isOpen(node)]
		for _, pod := range testenv.List[corev1.Pod](env.workload) {
			if size, _, _ := strings.Cut(pod.Name, "-"); pod.Status.NominatedNodeName == node.Name {
				text += " " + size
			}
		}
		described = append(described, text)
	}
	return described
}

func twice(node string) []string { return []string{node, node} }

func TestPodsAreNominatedBeforeTheirNodeOpens(t *testing.T) {
	for _, apart := range []bool{false, true} {
		t.Run(fmt.Sprint("management cluster: ", apart), func(t *testing.T) {
			withPlanForTwoNodes(t, func(env *nominationEnv) {
				if apart {
					env.workload = env.NewCluster()
					workload := env.AsWorkload(env.workload.Controller.Config)
					env.setup.Workload = workload
					env.Start(workload)
				}
				env.workload.Controller.Intercept(func(action clienttesting.Action, proceed func() error) error {
					err := proceed()
					if testenv.Describe(action) == "patch nodes" {
						assert.Subset(env, []string{"closed", "closed large", "closed small", "closed large small", "open large small"}, env.nodes())
					}
					return err
				})
				env.start()
				env.Advance(25 * time.Second)
				assert.Equal(env, twice("open large small"), env.nodes())
				assert.Equal(env, 4, env.workload.Controller.CountWrites(nominate))

				env.Advance(3 * time.Minute) // A scheduler that is slow to bind costs no machine, and no write.
				assert.Equal(env, twice("open large small"), env.nodes())
				assert.Equal(env, 4, env.workload.Controller.CountWrites(nominate))
			})
		})
	}
}

func TestNodesOpenWithoutNominations(t *testing.T) {
	forbidden := apierrors.NewForbidden(corev1.Resource("pods/status"), "", errors.New("no role allows it"))
	for name, tc := range map[string]struct {
		disabled           bool
		pods               func(*corev1.Pod)
		refusal            error
		tries              bool
		complaints, events int
	}{
		"they are turned off": {disabled: true},
		"the pods are replicas": {pods: func(pod *corev1.Pod) {
			requesting("1800m")(pod)
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: ptr.To(true)}}
		}},
		"they are forbidden":   {refusal: forbidden, tries: true, complaints: 1, events: 1},
		"a policy denies them": {refusal: apierrors.NewInvalid(corev1.SchemeGroupVersion.WithKind("Pod").GroupKind(), "", nil), tries: true},
		"the server fails":     {refusal: apierrors.NewInternalError(errors.New("down")), tries: true, complaints: 1},
	} {
		t.Run(name, func(t *testing.T) {
			withPlanForTwoNodes(t, func(env *nominationEnv) {
				env.setup.NodePool.DisableNominations, env.setup.NodePool.Recorder = tc.disabled, env.Events
				if tc.refusal != nil {
					env.Controller.Refuse(nominate, tc.refusal)
				}
				if tc.pods != nil {
					env.start(tc.pods)
				} else {
					env.start()
				}
				env.Advance(25 * time.Second)
				assert.Equal(env, twice("open"), env.nodes())
				env.Advance(3 * time.Minute)
				assert.Equal(env, twice("open"), env.nodes())
				assert.Equal(env, tc.tries, env.Controller.CountWrites(nominate) > 0)
				assert.LessOrEqual(env, env.Controller.CountWrites(nominate), 4)
				assert.EqualValues(env, tc.complaints, env.complaints.Load())
				assert.Len(env, env.Events.Matching("NominationForbidden"), tc.events)
			})
		})
	}
}

func TestANodeThatIsNotReadyIsKeptClosedForItsNominations(t *testing.T) {
	liftAgentTaints := func(env *nominationEnv) {
		for _, node := range testenv.List[corev1.Node](env.Env) {
			testenv.Edit(env.Env, node.Name, func(node *corev1.Node) {
				node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == agentTaint.Key })
			})
		}
	}
	agent := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "agent"}}
	agent.Spec.Template.Spec = corev1.PodSpec{
		Containers: []corev1.Container{{Name: "agent"}}, Tolerations: []corev1.Toleration{{Key: agentTaint.Key, Operator: corev1.TolerationOpExists}},
	}
	for name, tc := range map[string]struct {
		given       []client.Object
		then        func(*nominationEnv)
		first, last string
	}{
		"until it is":                         {first: "closed", then: liftAgentTaints, last: "open large small"},
		"for a minute at most":                {first: "closed", then: func(env *nominationEnv) { env.Advance(time.Minute) }, last: "open"},
		"but not to the daemon that it needs": {given: []client.Object{agent}, first: "open", then: liftAgentTaints, last: "open"},
	} {
		t.Run(name, func(t *testing.T) {
			withPlanForTwoNodes(t, func(env *nominationEnv) {
				testenv.Edit(env.Env, "pool", func(pool *cluster.NodePool) { pool.Spec.StartupTaints = []corev1.Taint{agentTaint} })
				env.Create(tc.given...)
				env.start()
				env.Advance(25 * time.Second)
				require.Equal(env, twice(tc.first), env.nodes())
				tc.then(env)
				env.Advance(time.Second)
				assert.Equal(env, twice(tc.last), env.nodes())
			})
		})
	}
}

func TestANodeIsReservedWhileReplicasThatAvoidItsPodsWait(t *testing.T) {
	const tolerate = "patch pods"
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	apart := func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
			{Weight: 1, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: selector}},
		}}}
	}
	spread := func(pod *corev1.Pod) {
		pod.Spec.Tolerations = []corev1.Toleration{{Key: "own", Operator: corev1.TolerationOpExists}}
		pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{TopologyKey: corev1.LabelHostname, MaxSkew: 1, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selector},
		}
	}
	// admitted returns the pods that tolerate all taints of the Node.
	admitted := func(env *nominationEnv, node *corev1.Node) []*corev1.Pod {
		return slices.DeleteFunc(testenv.List[corev1.Pod](env.Env), func(pod *corev1.Pod) bool {
			_, repelled := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, nil, false)
			return repelled
		})
	}
	deleteAll := func(env *nominationEnv) {
		for _, pod := range testenv.List[corev1.Pod](env.Env) {
			env.Delete(pod)
		}
		env.Advance(2 * time.Second)
	}
	for name, tc := range map[string]struct {
		rule                func(*corev1.Pod)
		cpu                 string
		disabled, forbidden bool
		initializeTimeout   time.Duration
		// then ends the reservations, and is nil if there should be none.
		then func(*nominationEnv)
	}{
		"until they have stopped waiting": {rule: apart, cpu: "100m", then: deleteAll},
		"for a minute at most":            {rule: spread, cpu: "100m", then: func(env *nominationEnv) { env.Advance(50 * time.Second) }},
		"well short of a timeout": {rule: apart, cpu: "100m", initializeTimeout: 40 * time.Second, then: func(env *nominationEnv) {
			before := testenv.Names(testenv.List[cluster.NodeClaim](env.Env))
			env.Advance(time.Minute)
			assert.Equal(env, before, testenv.Names(testenv.List[cluster.NodeClaim](env.Env)))
		}},
		"not if it has no room for them":  {rule: apart, cpu: "2100m"},
		"not with nominations turned off": {rule: apart, cpu: "100m", disabled: true},
		"not without the right to":        {rule: apart, cpu: "100m", forbidden: true},
	} {
		t.Run(name, func(t *testing.T) {
			withPlanForTwoNodes(t, func(env *nominationEnv) {
				if env.setup.NodePool.DisableNominations = tc.disabled; tc.forbidden {
					env.Controller.Refuse(tolerate, apierrors.NewForbidden(corev1.Resource("pods"), "", errors.New("no role allows it")))
				}
				testenv.Edit(env.Env, "pool", func(p *cluster.NodePool) {
					p.Spec.Timeouts.Initialize = &metav1.Duration{Duration: tc.initializeTimeout}
				})
				env.start(requesting(tc.cpu), func(pod *corev1.Pod) {
					if strings.HasPrefix(pod.Name, "small") {
						requesting("100m")(pod)
						return
					}
					pod.Labels = selector.MatchLabels
					tc.rule(pod)
				})
				env.Advance(25 * time.Second)
				nodes := testenv.List[corev1.Node](env.Env)
				require.Len(env, nodes, 2)
				if tc.then != nil {
					first, second := testenv.Names(admitted(env, nodes[0])), testenv.Names(admitted(env, nodes[1]))
					assert.ElementsMatch(env, []string{"large-0", "large-1", "small-0", "small-1"}, slices.Concat(first, second), "no pod waits for its Node")
					assert.NotEqual(env, slices.Contains(first, "large-0"), slices.Contains(first, "large-1"))
					tc.then(env)
					assert.Equal(env, 4, env.Controller.CountWrites(tolerate))
				}
				for _, node := range testenv.List[corev1.Node](env.Env) {
					assert.True(env, isOpen(node))
				}
			})
		})
	}
}
