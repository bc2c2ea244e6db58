package nodekeel_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nodekeel/nodekeel"
	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/internal/test/testenv"
	"github.com/nodekeel/nodekeel/internal/test/testenv/testmanager"
)

const (
	familyLabel = "example.com/family"
	zoneIDLabel = "example.com/zone-id"
)

// catalogOf has types t0, t1 and so on, at rising prices and ten to a family, as spot and on demand in each zone.
func catalogOf(types, zones int) (all []cloudprovider.InstanceType) {
	for i := range types {
		t := cloudprovider.InstanceType{
			Name: fmt.Sprint("t", i), Labels: map[string]string{familyLabel: fmt.Sprint("f", i/10)},
			Capacity: testenv.Resources("cpu", "4", "memory", "16Gi", "ephemeral-storage", "100Gi", "pods", "30"),
		}
		for z := range zones {
			zone, price, labels := fmt.Sprint("z", z), 1+float64(i)/100, map[string]string{zoneIDLabel: fmt.Sprint("id", z)}
			t.Offerings = append(t.Offerings, cloudprovider.Offering{Zone: zone, Price: price, Labels: labels},
				cloudprovider.Offering{Zone: zone, CapacityType: cloudprovider.CapacitySpot, Price: price / 4, Labels: labels})
		}
		all = append(all, t)
	}
	return all
}

// launchEnv runs the controllers with their default options, in simulated time. There is no scheduler.
type launchEnv struct {
	*testenv.Env
	mu sync.Mutex
	// creates has the time of each call, and refuse may answer in place of the cloud.
	creates []time.Time
	refuse  func(cloudprovider.CreateRequest) error
	// configure may change a Node before it registers.
	configure func(*corev1.Node)
	// brokenType is an instance type whose machines never join.
	brokenType string
	stop       func()
}

// slowCreates takes 1.5 seconds for each create, so some refusals come at the very instant of one of the pool's timers.
type slowCreates struct {
	*fake.Cloud
	env *launchEnv
}

func (c slowCreates) Create(ctx context.Context, req cloudprovider.CreateRequest) (cloudprovider.Machine, error) {
	c.env.mu.Lock()
	c.env.creates = append(c.env.creates, time.Now())
	refuse := c.env.refuse
	c.env.mu.Unlock()
	select {
	case <-time.After(1500 * time.Millisecond):
	case <-ctx.Done():
	}
	if refuse != nil {
		if err := refuse(req); err != nil {
			return cloudprovider.Machine{}, err
		}
	}
	return c.Cloud.Create(ctx, req)
}

func simulateLaunches(t *testing.T, cloud fake.Options, test func(*launchEnv)) {
	testenv.Simulate(t, testenv.Options{Cloud: cloud}, func(base *testenv.Env) {
		env := &launchEnv{Env: base}
		env.StartKubelets(fake.KubeletOptions{Heartbeat: time.Minute, Configure: func(_ context.Context, machine cloudprovider.Machine, node *corev1.Node) error {
			env.mu.Lock()
			defer env.mu.Unlock()
			if machine.InstanceType == env.brokenType {
				return errors.New("the kubelet does not start")
			}
			if env.configure != nil {
				env.configure(node)
			}
			return nil
		}})
		env.startControllers()
		test(env)
	})
}

// startControllers first stops those that run.
func (env *launchEnv) startControllers() {
	if env.stop != nil {
		env.stop()
	}
	opts := nodekeel.Options{Controllers: testmanager.Controllers(nodekeel.NodeClaims, nodekeel.NodePools)}
	opts.Instance.Recorder, opts.InstanceGroup.Recorder, opts.NodeClaim.Recorder, opts.NodePool.Recorder = env.Events, env.Events, env.Events, env.Events
	env.stop = testmanager.Start(env.Env, testmanager.Options{Provider: slowCreates{env.Cloud, env}, Setup: opts})
}

func (env *launchEnv) refuseWith(refuse func(cloudprovider.CreateRequest) error) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.refuse = refuse
}

func (env *launchEnv) configureNodes(configure func(*corev1.Node)) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.configure = configure
}

func (env *launchEnv) keepFromJoining(instanceType string) {
	env.mu.Lock()
	defer env.mu.Unlock()
	env.brokenType = instanceType
}

func (env *launchEnv) createTimes() []time.Time {
	env.mu.Lock()
	defer env.mu.Unlock()
	return slices.Clone(env.creates)
}

func (env *launchEnv) addPool(name string, weight int32, capacityTypes ...string) {
	env.Create(&cluster.NodePool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: cluster.NodePoolSpec{
		InstanceNamespace: env.Namespace, Weight: weight, Template: cluster.InstanceTemplateSpec{Spec: cluster.InstanceSpec{Image: "linux"}},
		Requirements: []corev1.NodeSelectorRequirement{{Key: cluster.CapacityTypeLabel, Operator: corev1.NodeSelectorOpIn, Values: capacityTypes}},
	}})
}

func (env *launchEnv) addPod(name string, requests ...string) {
	env.Create(testenv.NewPod(name, "", func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = testenv.Resources(requests...) }))
}

func (env *launchEnv) pool() *cluster.NodePool { return testenv.Get[cluster.NodePool](env.Env, "pool") }

// events returns an object's events with that reason, one a line.
func (env *launchEnv) events(name, reason string) string {
	return strings.Join(env.Events.Matching(" "+reason+" ", "("+name+")"), "\n")
}

// readyClaim returns the only NodeClaim, which must be Ready.
func (env *launchEnv) readyClaim() *cluster.NodeClaim {
	env.Helper()
	claims := testenv.List[cluster.NodeClaim](env.Env)
	require.Len(env, claims, 1, env.Events.String())
	testenv.RequireCondition(env, claims[0], cluster.ConditionReady, "True/Ready")
	return claims[0]
}

// soldOut is how EC2 refuses: one offering at a time.
var soldOut = cloudprovider.RefusedWithin(cloudprovider.RefusalScope{InstanceType: true, Zone: true, CapacityType: true}, cloudprovider.ErrNoCapacity)

func TestWithNoSpotAnywhereAPodSoonGetsAnOnDemandNode(t *testing.T) {
	noSpot := func(req cloudprovider.CreateRequest) error {
		if req.CapacityType != cloudprovider.CapacitySpot {
			return nil
		}
		return soldOut
	}
	for name, tc := range map[string]struct {
		unscoped, twoPools bool
		refuse             func(cloudprovider.CreateRequest) error
		creates            int
	}{
		"the provider says so":                     {creates: 2},
		"it gives no scope":                        {unscoped: true, creates: 3},
		"it speaks of one offering at a time":      {refuse: noSpot, creates: 3},
		"no scope, and spot has a pool of its own": {unscoped: true, twoPools: true, creates: 7},
	} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(200, 6), UnscopedRefusals: tc.unscoped}, func(env *launchEnv) {
				env.Cloud.SetSpotCapacity("", "", 0)
				env.refuseWith(tc.refuse)
				if tc.twoPools {
					env.addPool("spot", 10, "Spot")
					env.addPool("pool", 0, "OnDemand")
				} else {
					env.addPool("pool", 0, "Spot", "OnDemand")
				}
				env.addPod("web", "cpu", "1")
				env.Advance(40 * time.Second)
				status := env.readyClaim().Status
				assert.Equal(env, "t0 OnDemand", fmt.Sprint(status.InstanceType, " ", status.CapacityType))
				assert.Len(env, env.createTimes(), tc.creates)
				testenv.RequireCondition(env, env.pool(), cluster.ConditionReady, "True/Ready")
			})
		})
	}
}

func TestAQuotaOfZeroIsNamedAndNotHammered(t *testing.T) {
	for name, unscoped := range map[string]bool{"with a scope": false, "without": true} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(200, 6), UnscopedRefusals: unscoped}, func(env *launchEnv) {
				env.Cloud.SetQuota(fake.Machines, 0)
				env.addPool("pool", 0, "Spot", "OnDemand")
				env.addPod("web", "cpu", "1")
				for range 10 {
					env.Advance(30 * time.Second)
					assert.Contains(env, testenv.RequireCondition(env, env.pool(), cluster.ConditionReady, "False/QuotaExceeded"), "may have 0 machines")
				}
				assert.Regexp(env, "no quota left.*may have 0 machines", env.events("web", "NoNodeLaunched"))
				creates := env.createTimes()
				for i := 9; i < len(creates); i++ {
					require.Greater(env, creates[i].Sub(creates[i-9]), time.Minute, "ten creates within a minute")
				}
				env.Logf("%d creates and %d writes in five minutes", len(creates), len(env.Controller.Writes()))

				env.Cloud.SetQuota(fake.Machines, fake.Unlimited)
				env.Advance(90 * time.Second)
				env.readyClaim()
				testenv.RequireCondition(env, env.pool(), cluster.ConditionReady, "True/Ready")
			})
		})
	}
}

func TestOneRefusalLeadsOutOfItsScope(t *testing.T) {
	firstFamily := func(req cloudprovider.CreateRequest) bool { return len(req.InstanceType) == 2 }
	for name, tc := range map[string]struct {
		refuses func(cloudprovider.CreateRequest) bool
		scope   cloudprovider.RefusalScope
		kind    error
		want    string
	}{
		"a quota for a family": {
			firstFamily, cloudprovider.RefusalScope{CapacityType: true, Label: familyLabel, Values: []string{"f0"}}, cloudprovider.ErrQuota, "t10",
		},
		"a type that cannot boot the image": {
			func(req cloudprovider.CreateRequest) bool { return req.InstanceType == "t0" }, cloudprovider.RefusalScope{InstanceType: true}, cloudprovider.ErrInvalid, "t1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(12, 3)}, func(env *launchEnv) {
				env.refuseWith(func(req cloudprovider.CreateRequest) error {
					if tc.refuses(req) {
						return cloudprovider.RefusedWithin(tc.scope, tc.kind)
					}
					return nil
				})
				env.addPool("pool", 0, "OnDemand")
				env.addPod("web", "cpu", "1")
				env.Advance(20 * time.Second)
				claim := env.readyClaim()
				assert.Equal(env, tc.want, claim.Status.InstanceType)
				assert.Len(env, env.createTimes(), 2)
				testenv.RequireCondition(env, env.pool(), cluster.ConditionReady, "True/Ready")
				assert.Equal(env, "id"+claim.Status.Zone[1:], testenv.Get[corev1.Node](env.Env, claim.Status.NodeName).Labels[zoneIDLabel])
			})
		})
	}
}

func TestAPoolWithNoTypeThatFitsItsImageStalls(t *testing.T) {
	simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(2, 3)}, func(env *launchEnv) {
		env.refuseWith(func(cloudprovider.CreateRequest) error {
			return cloudprovider.RefusedWithin(cloudprovider.RefusalScope{InstanceType: true}, fmt.Errorf("%w: needs UEFI", cloudprovider.ErrInvalid))
		})
		env.addPool("pool", 0, "OnDemand")
		env.addPod("web", "cpu", "1")
		env.Advance(5 * time.Minute)
		assert.Contains(env, testenv.RequireCondition(env, env.pool(), cluster.ConditionStalled, "True/InvalidSpec"), "needs UEFI")
		assert.Len(env, env.createTimes(), 2)

		env.refuseWith(nil)
		testenv.Edit(env.Env, "pool", func(p *cluster.NodePool) { p.Spec.Template.Spec.Image = "uefi" })
		env.Advance(15 * time.Second)
		env.readyClaim()
	})
}

func TestAnInterruptedSpotOfferingIsNotBoughtAgainAtOnce(t *testing.T) {
	for name, interrupt := range map[string]func(*fake.Cloud, string) error{"with notice": (*fake.Cloud).Interrupt, "without": (*fake.Cloud).Kill} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(2, 1)}, func(env *launchEnv) {
				env.addPool("pool", 0, "Spot")
				env.addPod("web", "cpu", "1")
				env.Advance(15 * time.Second)
				first := env.readyClaim().Status
				require.Equal(env, "t0", first.InstanceType)
				require.NoError(env, interrupt(env.Cloud, first.ProviderID))
				env.Advance(2 * time.Minute)
				assert.Equal(env, "t1", env.readyClaim().Status.InstanceType)
				assert.Len(env, env.createTimes(), 2)
			})
		})
	}
}

func TestTheCloudsReasonForEndingAMachineReachesItsOwners(t *testing.T) {
	const why = "the disk's key is disabled"
	endMachine := func(env *launchEnv) (instance string) {
		env.Advance(15 * time.Second)
		only := testenv.List[cluster.Instance](env.Env)[0]
		require.NoError(env, env.Cloud.KillFor(only.Status.ProviderID, why))
		env.Advance(2 * time.Minute)
		assert.Contains(env, env.events(only.Name, "MachineGone"), why)
		return only.Name
	}
	simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(1, 1)}, func(env *launchEnv) {
		env.addPool("pool", 0, "OnDemand")
		env.addPod("web", "cpu", "1")
		claim := endMachine(env)
		assert.Contains(env, env.events(claim, "InstanceFailed"), why)
		assert.Contains(env, env.events("pool", "LaunchFailed"), why)
	})
	simulateLaunches(t, fake.Options{}, func(env *launchEnv) {
		env.Create(testenv.NewInstanceGroup("group", 1))
		endMachine(env)
		assert.Contains(env, env.events("group", "MemberFailed"), why)
	})
}

func TestAGroupTriesAnotherZoneOnlyWhereThatCanHelp(t *testing.T) {
	for name, tc := range map[string]struct {
		scope cloudprovider.RefusalScope
		kind  error
		moves bool
	}{
		"the type is sold out everywhere": {cloudprovider.RefusalScope{InstanceType: true}, cloudprovider.ErrNoCapacity, false},
		"the zone is full":                {cloudprovider.RefusalScope{Zone: true}, cloudprovider.ErrNoCapacity, true},
		"the zone has a quota":            {cloudprovider.RefusalScope{Zone: true}, cloudprovider.ErrQuota, true},
		"the account has a quota":         {cloudprovider.RefusalScope{}, cloudprovider.ErrQuota, false},
	} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{}, func(env *launchEnv) {
				env.refuseWith(func(req cloudprovider.CreateRequest) error {
					if tc.scope.Zone && req.Zone != "zone-a" {
						return nil
					}
					return cloudprovider.RefusedWithin(tc.scope, tc.kind)
				})
				env.Create(testenv.NewInstanceGroup("group", 1, func(g *cluster.InstanceGroup) { g.Spec.Zones = []string{"zone-a", "zone-b"} }))
				env.Advance(20 * time.Second)
				assert.Equal(env, tc.moves, env.events("group", "NoCapacity")+env.events("group", "QuotaExceeded") != "")
				assert.Equal(env, tc.moves, len(env.Cloud.Machines()) == 1)
			})
		})
	}
}

func TestOneNodeWithASmallDiskDoesNotCostItsTypeThePodsThatNeedMore(t *testing.T) {
	simulateLaunches(t, fake.Options{InstanceTypes: catalogOf(2, 1)}, func(env *launchEnv) {
		env.addPool("pool", 0, "OnDemand")
		env.addPod("first", "cpu", "3")
		env.configureNodes(func(node *corev1.Node) {
			node.Status.Allocatable[corev1.ResourceEphemeralStorage] = resource.MustParse("8Gi")
		})
		env.Advance(15 * time.Second)
		odd := env.readyClaim()
		require.Equal(env, "t0 8Gi", fmt.Sprint(odd.Status.InstanceType, " ", odd.Status.Allocatable.StorageEphemeral()))

		env.configureNodes(nil)
		env.Delete(testenv.Get[corev1.Pod](env.Env, "first"))
		for _, name := range []string{"later", "yet-later"} {
			// No Node that exists has the CPU left for it.
			for _, node := range testenv.List[corev1.Node](env.Env) {
				env.Create(testenv.NewPod(name+"-on-"+node.Name, node.Name, func(pod *corev1.Pod) { pod.Spec.Containers[0].Resources.Requests = testenv.Resources("cpu", "2") }))
			}
			env.addPod(name, "cpu", "3", "ephemeral-storage", "20Gi")
			env.Advance(15 * time.Second)
			env.Delete(testenv.Get[corev1.Pod](env.Env, name))
		}
		require.Len(env, env.Cloud.Machines(), 3)
		for _, m := range env.Cloud.Machines() {
			assert.Equal(env, "t0", m.InstanceType)
		}
	})
}

func TestAPoolBuysFromItsTemplatesCatalogAndOptInTypesOnlyForPodsThatAsk(t *testing.T) {
	types := catalogOf(4, 2)
	types[0].OptIn, types[0].Labels[familyLabel] = &cloudprovider.OptIn{Labels: []string{familyLabel}}, "burstable"
	types[1].OptIn, types[1].Capacity[fake.GPU] = &cloudprovider.OptIn{Resources: []corev1.ResourceName{fake.GPU}}, resource.MustParse("1")
	// The image does not boot on t2, and the template has no subnet in z0.
	narrow := func(_ cloudprovider.Template, all []cloudprovider.InstanceType) []cloudprovider.InstanceType {
		for i := range all {
			all[i].Offerings = slices.DeleteFunc(all[i].Offerings, func(o cloudprovider.Offering) bool { return o.Zone == "z0" || i == 2 })
		}
		return all
	}
	for name, tc := range map[string]struct {
		change func(*corev1.PodSpec)
		want   string
	}{
		"a plain pod": {func(*corev1.PodSpec) {}, "t3"},
		"by label":    {func(s *corev1.PodSpec) { s.NodeSelector = map[string]string{familyLabel: "burstable"} }, "t0"},
		"by resource": {func(s *corev1.PodSpec) { s.Containers[0].Resources.Requests = testenv.Resources(string(fake.GPU), "1") }, "t1"},
	} {
		t.Run(name, func(t *testing.T) {
			simulateLaunches(t, fake.Options{InstanceTypes: types, ForTemplate: narrow}, func(env *launchEnv) {
				env.addPool("pool", 0, "OnDemand")
				env.Create(testenv.NewPod("web", "", func(pod *corev1.Pod) { tc.change(&pod.Spec) }))
				env.Advance(15 * time.Second)
				status := env.readyClaim().Status
				assert.Equal(env, tc.want+" z1", status.InstanceType+" "+status.Zone)
			})
		})
	}
}
