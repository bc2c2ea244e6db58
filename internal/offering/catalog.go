package offering

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
	"github.com/nodekeel/nodekeel/cloudprovider"
	"github.com/nodekeel/nodekeel/internal/records"
)

const (
	// RefreshPeriod is how long the cloud's list of types and prices is used.
	RefreshPeriod = 5 * time.Minute
	// staleRetry is how soon the cloud is asked again after it has failed to answer.
	staleRetry = 30 * time.Second
)

// Source is the part of a [cloudprovider.CloudProvider] that a Catalog reads.
type Source interface {
	InstanceTypes(ctx context.Context) ([]cloudprovider.InstanceType, error)
}

// Catalog is a cloud's offerings, corrected by what NodeClaims have shown. It is safe for concurrent use.
type Catalog struct {
	source Source
	clock  clock.PassiveClock

	// templates is nil if every template has the whole catalog.
	templates cloudprovider.TemplateCatalog
	whole     listCache
	images    *imageCache
	revision  revision
	shared    sharedAnswers

	mu          sync.Mutex
	byTemplate  map[string]*listCache
	refused     refusals
	allocatable map[allocatableKey]sampledNodes
	// launchedAt is when each offering last gave a machine.
	launchedAt map[Key]time.Time
}

// NewCatalog returns a catalog that asks the cloud when it is first used. It asks about images and templates
// too, if the source is a [cloudprovider.ImageDescriber] or a [cloudprovider.TemplateCatalog].
func NewCatalog(source Source, clock clock.PassiveClock) *Catalog {
	c := &Catalog{
		source: source, clock: clock, images: newImageCache(source, clock),
		byTemplate: map[string]*listCache{}, allocatable: map[allocatableKey]sampledNodes{}, launchedAt: map[Key]time.Time{},
		refused: refusals{map[templateKey]avoidance{}, map[span]avoidance{}, map[templateKey]records.RefusedOffering{}},
	}
	c.revision.clock, c.images.revision = clock, &c.revision
	if cloud, ok := source.(cloudprovider.Interface); ok {
		c.templates, _ = cloudprovider.As[cloudprovider.TemplateCatalog](cloud)
	}
	return c
}

// All returns every offering as the cloud describes it, cheapest first. Do not change the result.
// If a refresh fails, it returns the last list.
func (c *Catalog) All(ctx context.Context) ([]Offering, error) {
	listed, err := c.fetch(ctx)
	if err != nil {
		return nil, err
	}
	return listed.offerings, nil
}

// Observe learns from a NodeClaim which offerings were refused, which gave a machine and, once it is Initialized,
// what its Node really has allocatable. Call it only for NodeClaims of the catalog's provider.
func (c *Catalog) Observe(claim *cluster.NodeClaim) {
	c.observeRefusals(claim)
	c.observeLaunch(claim)
	if meta.IsStatusConditionTrue(claim.Status.Conditions, cluster.ConditionInitialized) {
		c.observeAllocatable(claim)
	}
}
