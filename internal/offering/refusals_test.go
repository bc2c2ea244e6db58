package offering

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/cloudprovider/fake"
	"github.com/nodekeel/nodekeel/internal/records"
)

const avoidPeriod = 3 * time.Minute

// newGrid has the fake's types small, medium and so on, as spot and on demand in zones z0, z1 and so on.
func newGrid(types, zones int, opts fake.Options) (*Catalog, *fake.Cloud, *clocktesting.FakeClock) {
	var names []string
	for z := range zones {
		names = append(names, fmt.Sprint("z", z))
	}
	opts.InstanceTypes = fake.DefaultInstanceTypes("r", names...)[:types]
	cloud, clock := fake.NewWithOptions(opts), clocktesting.NewFakeClock(time.Now())
	return NewCatalog(cloud, clock), cloud, clock
}

func claimOf(image string, capacityTypes ...string) *cluster.NodeClaim {
	claim := &cluster.NodeClaim{}
	claim.Spec.Template.Spec.Image = image
	claim.Spec.Requirements = []corev1.NodeSelectorRequirement{requirement(cluster.CapacityTypeLabel, "In", capacityTypes...)}
	return claim
}

// launch tries offerings as a NodeClaim does. It returns the one that works, or "", and how many were refused.
func launch(t *testing.T, c *Catalog, claim *cluster.NodeClaim, reason string, works func(Key) bool) (string, int) {
	for refusals := 0; ; refusals++ {
		offerings, err := c.ForClaim(t.Context(), claim)
		require.NoError(t, err)
		switch chosen, _ := c.Choose(claim, offerings, avoidPeriod); {
		case chosen == nil:
			return "", refusals
		case works(chosen.Key):
			return chosen.String(), refusals
		default:
			c.Refuse(claim, chosen.Key, Cause{Reason: reason}, nil, avoidPeriod)
		}
	}
}

func TestRefusalsWithoutAScopeLeadToTheNextRealAlternative(t *testing.T) {
	onDemand := func(k Key) bool { return k.CapacityType == cluster.CapacityOnDemand }
	for name, tc := range map[string]struct {
		reason   string
		works    func(Key) bool
		want     string
		refusals int
	}{
		"one offering": {cluster.ReasonNoCapacity, func(k Key) bool { return k.String() != "small/z0/Spot" }, "small/z1/Spot", 1},
		"a type":       {cluster.ReasonNoCapacity, func(k Key) bool { return k.InstanceType != "small" }, "medium/z2/Spot", 2},
		"all spot":     {cluster.ReasonNoCapacity, onDemand, "small/z0/OnDemand", 3},
		"a spot quota": {cluster.ReasonQuotaExceeded, onDemand, "small/z0/OnDemand", 2},
		"everything":   {cluster.ReasonNoCapacity, func(Key) bool { return false }, "", MaxRefusals},
	} {
		t.Run(name, func(t *testing.T) {
			catalog, _, _ := newGrid(5, 6, fake.Options{})
			got, refusals := launch(t, catalog, claimOf("linux", "Spot", "OnDemand"), tc.reason, tc.works)
			assert.Equal(t, tc.want, got)
			assert.Equal(t, tc.refusals, refusals)
			_, refusals = launch(t, catalog, claimOf("linux", "Spot", "OnDemand"), tc.reason, tc.works)
			assert.Equal(t, tc.want == "", refusals > 0, "the next claim learns from the first")
		})
	}
}

// newSimilarGrid has spot types t0, t1 and so on, each 1% dearer than the last, in zones z0 to z2.
func newSimilarGrid() (*Catalog, *clocktesting.FakeClock) {
	catalog, cloud, clock := newGrid(1, 3, fake.Options{})
	var types []cloudprovider.InstanceType
	for i := range 10 {
		similar := fake.DefaultInstanceTypes("r", "z0", "z1", "z2")[0]
		similar.Name = fmt.Sprint("t", i)
		for j := range similar.Offerings {
			similar.Offerings[j].Price *= 1 + float64(i)/100
		}
		types = append(types, similar)
	}
	cloud.SetInstanceTypes(types...)
	return catalog, clock
}

func TestSpotThatIsSoldOutOnlyInPartIsStillFound(t *testing.T) {
	next := func(catalog *Catalog, soldOut ...string) string {
		got, refusals := launch(t, catalog, claimOf("linux", "Spot", "OnDemand"), cluster.ReasonNoCapacity, func(k Key) bool {
			return k.CapacityType != cluster.CapacitySpot || !slices.Contains(soldOut, k.InstanceType) && !slices.Contains(soldOut, k.Zone)
		})
		return fmt.Sprint(got, " after ", refusals)
	}
	for _, soldOut := range []string{"t0", "z0"} {
		catalog, _ := newSimilarGrid()
		assert.Equal(t, "t1/z1/Spot after 1", next(catalog, soldOut))
	}

	catalog, clock := newSimilarGrid()
	assert.Equal(t, "t0/z0/OnDemand after 2", next(catalog, "t0", "t1"))
	clock.Step(avoidPeriod)
	assert.Equal(t, "t2/z2/Spot after 1", next(catalog, "t0", "t1"), "the next period tries another")

	catalog, clock = newSimilarGrid()
	catalog.Observe(&cluster.NodeClaim{Status: cluster.NodeClaimStatus{
		InstanceType: "t9", Zone: "z0", CapacityType: cluster.CapacitySpot,
		Conditions: []metav1.Condition{{Type: cluster.ConditionLaunched, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(clock.Now())}},
	}})
	assert.Equal(t, "t9/z0/Spot after 2", next(catalog, "t0", "t1", "t2", "t3", "t4", "t5", "t6", "t7", "t8"), "another NodeClaim has just had one")
}

func TestAWrongGuessDoesNotHideTheOnlyZoneThatWorks(t *testing.T) {
	catalog, _, clock := newGrid(1, 10, fake.Options{})
	works := func(k Key) bool { return k.Zone == "z9" }
	got, _ := launch(t, catalog, claimOf("linux", "OnDemand"), cluster.ReasonNoCapacity, works)
	require.Empty(t, got)
	clock.Step(avoidPeriod)
	got, _ = launch(t, catalog, claimOf("linux", "OnDemand"), cluster.ReasonNoCapacity, works)
	assert.Equal(t, "small/z9/OnDemand", got)
}

func TestAShortageOfOtherTypesDoesNotCostAClaimItsSpotPrice(t *testing.T) {
	catalog, _, _ := newGrid(5, 3, fake.Options{})
	ofTypes := func(names ...string) *cluster.NodeClaim {
		claim := claimOf("linux", "Spot", "OnDemand")
		claim.Spec.Requirements = append(claim.Spec.Requirements, requirement(corev1.LabelInstanceTypeStable, "In", names...))
		return claim
	}
	launch(t, catalog, ofTypes("xlarge", "2xlarge"), cluster.ReasonNoCapacity, func(Key) bool { return false })
	got, _ := launch(t, catalog, ofTypes("small", "medium"), cluster.ReasonNoCapacity, func(Key) bool { return true })
	assert.Equal(t, "small/z0/Spot", got)
}

func TestAScopeReachesOtherCatalogsAndCoversNoMore(t *testing.T) {
	for name, tc := range map[string]struct {
		scope               records.Scope
		own, otherTemplates int
	}{
		"the account":       {records.Scope{}, 24, 24},
		"a zone":            {records.Scope{Zone: true}, 12, 12},
		"a type's misfit":   {records.Scope{InstanceType: true, Template: true}, 4, 0},
		"a family's spot":   {records.Scope{CapacityType: true, Label: fake.FamilyLabel, Values: []string{"general"}}, 10, 10},
		"a misnamed family": {records.Scope{Label: fake.FamilyLabel, Values: []string{"none"}}, 1, 1},
	} {
		t.Run(name, func(t *testing.T) {
			first, cloud, clock := newGrid(6, 2, fake.Options{})
			second, claim := NewCatalog(cloud, clock), claimOf("linux", "Spot")
			first.Refuse(claim, Key{"small", "z0", cluster.CapacitySpot}, Cause{}, &tc.scope, avoidPeriod)
			second.Observe(claim)
			assert.Len(t, available(t, second, claimOf("linux", "Spot", "OnDemand")), 24-tc.own)
			assert.Len(t, available(t, second, claimOf("other", "Spot", "OnDemand")), 24-tc.otherTemplates)
		})
	}
}

func TestWhatIsLeftOfAQuotaIsOfferedToSmallerMachines(t *testing.T) {
	catalog, _, clock := newGrid(3, 1, fake.Options{})
	claim := claimOf("linux", "OnDemand")
	claim.Status.Capacity = fake.DefaultInstanceTypes("r")[1].Capacity
	catalog.Refuse(claim, Key{"medium", "z0", cluster.CapacityOnDemand}, Cause{Reason: cluster.ReasonQuotaExceeded}, &records.Scope{}, avoidPeriod)
	assert.Empty(t, available(t, catalog, claim))
	clock.SetTime(catalog.NextRelease())
	assert.Equal(t, []string{"small/z0/OnDemand"}, available(t, catalog, claim))
	clock.SetTime(catalog.NextRelease())
	assert.Len(t, available(t, catalog, claim), 3)
}

func TestAnInterruptedOfferingComesLastForAWhileAndIsBetterThanNone(t *testing.T) {
	catalog, _, clock := newGrid(1, 1, fake.Options{})
	next := func(capacityTypes ...string) string {
		got, _ := launch(t, catalog, claimOf("linux", capacityTypes...), "", func(Key) bool { return true })
		return got
	}
	catalog.Refuse(&cluster.NodeClaim{}, Key{"small", "z0", cluster.CapacitySpot}, Cause{Reason: cluster.ConditionInterrupted}, nil, avoidPeriod)
	assert.Equal(t, "small/z0/Spot", next("Spot"))
	clock.Step(interruptionDoubt - time.Second)
	assert.Equal(t, "small/z0/OnDemand", next("Spot", "OnDemand"))
	clock.Step(time.Second)
	assert.Equal(t, "small/z0/Spot", next("Spot", "OnDemand"))
}

func TestWhatIsLearnedFromNodesRecoversFromAnOddOne(t *testing.T) {
	for want, nodes := range map[string][][]string{
		"4Gi":    {{"1Gi"}, {"4Gi", "1Gi"}, {"3900Mi", "4Gi"}, {"1Gi", "1Gi", "4Gi", "4Gi", "4Gi", "4Gi"}, {"9Gi", "4Gi", "4Gi"}},
		"3900Mi": {{"3900Mi"}, {"1Gi", "3900Mi"}, {"4Gi", "3900Mi", "3900Mi"}},
		"1Gi":    {{"1Gi", "1Gi"}},
	} {
		for _, seen := range nodes {
			catalog := NewCatalog(&source{}, clocktesting.NewFakeClock(time.Now()))
			var got string
			for i, amount := range seen {
				claim := &cluster.NodeClaim{
					ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(i), CreationTimestamp: metav1.Unix(int64(i), 0)},
					Status: cluster.NodeClaimStatus{
						InstanceType: "small", Allocatable: memory(amount),
						Conditions: []metav1.Condition{{Type: cluster.ConditionInitialized, Status: metav1.ConditionTrue}},
					},
				}
				catalog.Observe(claim)
				catalog.Observe(claim) // One Node counts once.
				s, err := catalog.ResolveShared(t.Context(), Query{})
				require.NoError(t, err)
				got = s.Offerings[0].Allocatable.Memory().String()
			}
			assert.Equal(t, want, got, seen)
		}
	}
}

func TestATemplatesListIsAskedForRarelyAndOutlivesAFailure(t *testing.T) {
	types := 1
	catalog, cloud, clock := newGrid(3, 1, fake.Options{ForTemplate: func(_ cloudprovider.Template, all []cloudprovider.InstanceType) []cloudprovider.InstanceType {
		return all[:types]
	}})
	resolve := func() (*Selection, error) { return catalog.ResolveShared(t.Context(), booting("linux")) }
	requireOfferings := func(count int) {
		s, err := resolve()
		require.NoError(t, err)
		require.Len(t, s.Offerings, count)
	}
	cloud.Inject(fake.Fault{Method: fake.InstanceTypesFor, Err: fmt.Errorf("%w: no such subnet", cloudprovider.ErrInvalid), Times: 1})
	_, err := resolve()
	require.ErrorIs(t, err, ErrInvalid)
	require.ErrorContains(t, err, "no such subnet")
	before, _ := catalog.All(t.Context())

	clock.Step(staleRetry)
	requireOfferings(1)
	assert.Len(t, available(t, catalog, claimOf("linux", "OnDemand")), 1)
	assert.Equal(t, 2, cloud.Calls(fake.InstanceTypesFor))

	types = 2
	cloud.Inject(fake.Fault{Method: fake.InstanceTypesFor, Err: errors.New("down"), Times: 1})
	clock.Step(RefreshPeriod)
	requireOfferings(1)
	clock.Step(staleRetry)
	requireOfferings(2)
	after, _ := catalog.All(t.Context())
	assert.Same(t, &before[0], &after[0], "a refresh that brings nothing new keeps the list")
}

func TestAClaimGetsAnOptInTypeOnlyByAskingForIt(t *testing.T) {
	const gpuName = "example.com/gpu-name"
	catalog, cloud, _ := newGrid(1, 1, fake.Options{})
	types := fake.DefaultInstanceTypes("r", "z0")
	gpu := types[len(types)-1]
	gpu.Labels[gpuName], gpu.OptIn = "a10", &cloudprovider.OptIn{Labels: []string{fake.FamilyLabel, gpuName}, Resources: []corev1.ResourceName{fake.GPU}}
	cloud.SetInstanceTypes(types[0], gpu)
	for name, tc := range map[string]struct {
		query Query
		asks  bool
	}{
		"nothing":                   {Query{}, false},
		"its name":                  {requiring(corev1.LabelInstanceTypeStable, "In", gpu.Name), true},
		"its family":                {labelled(fake.FamilyLabel, "gpu"), true},
		"any GPU":                   {requiring(gpuName, "Exists"), true},
		"its resource":              {Query{Resources: corev1.ResourceList{fake.GPU: gpu.Capacity[fake.GPU]}}, true},
		"any family":                {requiring(fake.FamilyLabel, "Exists"), false},
		"any but the other family":  {requiring(fake.FamilyLabel, "NotIn", "general"), false},
		"more than the others have": {Query{Resources: memory("100Gi")}, false},
	} {
		t.Run(name, func(t *testing.T) {
			tc.query.OfClaim = true
			s, err := catalog.Resolve(t.Context(), tc.query)
			require.NoError(t, err)
			if len(s.Offerings) == 0 {
				assert.Contains(t, s.WhyNone(), "only when asked for: require the label "+fake.FamilyLabel)
			}
			assert.Equal(t, tc.asks, len(s.Offerings) > 0 && s.Offerings[len(s.Offerings)-1].InstanceType == gpu.Name)
		})
	}
}
