package packer

import (
	"cmp"
	"math"
	"slices"

	cluster "github.com/nodekeel/nodekeel/api/cluster/v1"
)

// batch is some pods of one class that need new Nodes from one set of options.
type batch struct {
	class *class
	mask  *mask
	pods  []*Pod
	// left is how many pods, at the end of the list, have no Node yet. Taken is how many of those are on the draft.
	left, taken int
	choice      *choice
	// follows is set if it has an affinity on the hostname to meet, and inChain while its targets are being added.
	follows, inChain bool

	pricing *pricing
	// value is what one pod should cost.
	value float64
}

// pricing has the options and the resource prices for the batches that can use the same options.
type pricing struct {
	prices []float64
	demand []float64
	// options are cheapest first. shortfall is, for each, how far its recent drafts scored below its upper bound.
	options   []int
	shortfall []float64
}

// tier packs batches onto the options of the pools that have one weight.
type tier struct {
	*model
	// front has the options worth buying, cheapest first.
	front      []int
	batchIndex batchIndex
	chains     chains
	scattered  []scattered
	// demand and value are those of the pods that have no Node yet.
	demand []float64
	value  float64

	draft       draft
	upperBounds []float64
	// bought has the Nodes so far, from which a search for patterns starts.
	bought []purchase
}

// purchase is a Node that a tier has launched.
type purchase struct {
	option int
	takes  []take
}

// launch packs the batches onto new Nodes, trying pools by falling weight. Each batch's left then
// counts the pods that got none.
func (m *model) launch(batches []*batch) []Claim {
	var claims []Claim
	for from, to := 0, 0; from < len(m.options); from = to {
		for to < len(m.options) && m.options[to].pool.Weight == m.options[from].pool.Weight {
			to++
		}
		if slices.ContainsFunc(batches, isWaiting) {
			claims = append(claims, m.launchTier(batches, from, to)...)
		}
	}
	return claims
}

func isWaiting(b *batch) bool { return b.left > 0 }

// newTier returns the tier for a range of options, and the waiting batches that fit on some of those.
func (m *model) newTier(batches []*batch, from, to int) (*tier, []*batch) {
	t := &tier{model: m, demand: make([]float64, len(m.resources))}
	t.draft.free, t.draft.used = m.newVector(), m.newVector()
	batches = slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return !isWaiting(b) })
	t.front = t.paretoFront(batches, from, to)
	batches = t.price(batches)
	t.chains = chainsOf(batches)
	// The hardest to place come first: the end of the longest chain of affinities, or else the most valuable.
	depth := func(b *batch) int {
		if b.follows {
			return b.class.depth
		}
		return 0
	}
	slices.SortStableFunc(batches, func(a, b *batch) int { return cmp.Or(depth(b)-depth(a), cmp.Compare(b.value, a.value)) })
	t.batchIndex.addAll(batches)
	t.scattered = scatteredOf(batches)
	return t, batches
}

// launchTier packs the batches onto a range of options, one Node at a time or by patterns, whichever costs less.
func (m *model) launchTier(batches []*batch, from, to int) []Claim {
	t, batches := m.newTier(batches, from, to)
	pods, rollback := make([]int, len(batches)), m.checkpoint()
	for i, b := range batches {
		pods[i] = b.left
	}
	claims := t.pack(batches)
	price := totalPrice(claims)
	patterns := t.cheaperPatterns(batches, pods, price)
	if patterns == nil {
		return claims
	}
	startOver := func() (*tier, []*batch) {
		rollback()
		for i, b := range batches {
			b.left = pods[i]
		}
		return m.newTier(batches, from, to)
	}
	t, _ = startOver()
	if claims = t.buyPatterns(patterns, batches); len(claims) > 0 {
		// The pods of the fractions of Nodes are a smaller problem of the same kind.
		claims = append(claims, m.launchTier(batches, from, to)...)
	}
	if totalPrice(claims) < price && !slices.ContainsFunc(batches, isWaiting) {
		return claims
	}
	// Rounding to whole Nodes has eaten the gain, or the limits are too tight for these Nodes.
	t, rest := startOver()
	return t.pack(rest)
}

// paretoFront returns the launchable options from a range, without those for which a cheaper one is as good
// in every way.
func (t *tier) paretoFront(batches []*batch, from, to int) []int {
	var masks []*mask
	for _, b := range batches {
		masks = append(masks, b.mask)
	}
	slices.SortFunc(masks, func(a, b *mask) int { return a.id - b.id })
	masks = slices.Compact(masks)
	t.key.reset()
	t.key.number(int64(from))
	t.key.number(int64(to))
	for _, k := range masks {
		t.key.number(int64(k.id))
	}
	// Consolidation asks many times. An option that is within the limits is beaten only by others that are, so the
	// same front serves whatever is left of them.
	front := intern(t.fronts, t.key, func() []int { return t.unbeaten(masks, from, to) })
	return slices.DeleteFunc(slices.Clone(front), func(i int) bool { return !t.options[i].launchable() })
}

// unbeaten is [tier.paretoFront] for pools without limits.
func (t *tier) unbeaten(masks []*mask, from, to int) []int {
	var paretoFront []int
	peers := map[string]*[]*option{}
	for i := from; i < to; i++ {
		o := &t.options[i]
		t.key.reset()
		for _, k := range masks {
			if k.has(i) {
				t.key.number(int64(k.id))
			}
		}
		if len(t.key) == 0 || o.offering.Unavailable || o.pool.Hold != "" {
			continue
		}
		t.key.number(int64(o.pool.index))
		kept := intern(peers, t.key, func() *[]*option { return new([]*option) })
		if !slices.ContainsFunc(*kept, func(cheaper *option) bool {
			return o.room.within(cheaper.room) && cheaper.limitCost.within(o.limitCost)
		}) {
			*kept, paretoFront = append(*kept, o), append(paretoFront, i)
		}
	}
	return paretoFront
}

// price gives each batch its pricing and value, and returns those that fit on some option.
func (t *tier) price(batches []*batch) []*batch {
	pricings := map[string]*pricing{}
	for _, b := range batches {
		needs := b.class.requests[:len(t.resources)]
		t.key.reset()
		t.key.number(int64(b.mask.id))
		for d := fixedDims; d < len(needs); d++ {
			t.key.number(min(needs[d], 1))
		}
		b.pricing = intern(pricings, t.key, func() *pricing {
			k := &pricing{demand: make([]float64, len(needs))}
			for _, i := range t.front {
				if room := t.options[i].room; b.mask.has(i) && hasSome(room, needs) {
					k.options = append(k.options, i)
				}
			}
			k.shortfall = make([]float64, len(k.options))
			return k
		})
	}
	batches = slices.DeleteFunc(batches, func(b *batch) bool {
		return !slices.ContainsFunc(b.pricing.options, func(i int) bool { return t.options[i].canLaunchFor(b.class.requests) })
	})
	for _, b := range batches {
		for d := range t.resources {
			b.pricing.demand[d] += float64(b.class.requests[d]) * float64(b.left)
		}
	}
	for _, b := range batches {
		if k := b.pricing; k.prices == nil {
			options := make([]*option, len(k.options))
			for j, i := range k.options {
				options[j] = &t.options[i]
			}
			k.prices = shadowPrices(k.demand, options)
		}
		b.value = valueOf(b.pricing.prices, b.class.requests)
		t.addDemand(b, b.left)
	}
	return batches
}

// hasSome reports whether there is any room at all for each of the further resources needed.
func hasSome(room, needs vector) bool {
	for d := fixedDims; d < len(needs); d++ {
		if needs[d] > 0 && room[d] == 0 {
			return false
		}
	}
	return true
}

func (t *tier) addDemand(b *batch, pods int) {
	t.value += b.value * float64(pods)
	for d := range t.demand {
		t.demand[d] += float64(b.class.requests[d]) * float64(pods)
	}
}

// suitsDraft reports whether the option has room for the draft's pods, and meets their rules.
func (t *tier) suitsDraft(option int) bool {
	return t.draft.used.within(t.options[option].room) && !slices.ContainsFunc(t.draft.takes, func(x take) bool { return !x.batch.mask.has(option) })
}

// holdsDraft reports whether the option can be launched for the draft's pods.
func (t *tier) holdsDraft(option int) bool {
	return t.suitsDraft(option) && t.options[option].launchable()
}

// pack builds one Node at a time, each from a seed, which is the first batch that still waits. The last
// few pods are packed exactly.
func (t *tier) pack(batches []*batch) []Claim {
	var claims []Claim
	searched := false
	for i, seed := range batches {
		for seed.left > 0 {
			if !searched && t.demand[dimPods] <= maxExactPods*unit {
				if few := fewEnough(batches[i:]); few != nil {
					claims, searched = append(claims, t.packExactly(few)...), true
					continue
				}
			}
			start, final := t.choose(seed)
			if final < 0 {
				break
			}
			claims = append(claims, t.build(seed, start, final))
		}
	}
	return claims
}

// These limit the search of choose. It ends when no option's upper bound is above the best score,
// or when it has spent its steps.
const (
	stepsPerNode = 1000
	stepsPerPod  = 30
	minAttempts  = 4
	// shortfallDecay is the share of an option's shortfall that still lowers its bound for the next Node.
	shortfallDecay = 0.95
)

// choose makes drafts of the options, the highest upper bound first. Start is the option whose draft scored
// best, and final the cheapest option that holds the same pods. Both are -1 if the seed fits none.
func (t *tier) choose(seed *batch) (start, final int) {
	k := seed.pricing
	t.upperBounds = t.upperBounds[:0]
	for j, i := range k.options {
		upperBound := math.Inf(-1)
		if o := &t.options[i]; o.canLaunchFor(seed.class.requests) {
			k.shortfall[j] *= shortfallDecay
			upperBound = t.upperBound(k, o) - k.shortfall[j]
		}
		t.upperBounds = append(t.upperBounds, upperBound)
	}
	start, final = -1, -1
	// A draft that parts fewer pods from those that they follow wins at any price.
	best, budget, fewestParted := 0.0, stepsPerNode, 0
	t.draft.steps = 0
	for attempts := 0; ; attempts++ {
		j := indexOfMax(t.upperBounds)
		if j < 0 {
			break
		}
		if final >= 0 && fewestParted == 0 && (t.upperBounds[j] <= best || attempts >= minAttempts && t.draft.steps > budget) {
			break
		}
		t.upperBounds[j] = math.Inf(-1)
		i := k.options[j]
		if t.fill(seed, i) {
			o, value := &t.options[i], t.draft.value
			k.shortfall[j] = max(t.upperBound(k, o)-t.score(o, value), 0)
			smallest, parted := k.options[slices.IndexFunc(k.options, t.holdsDraft)], 0
			if seed.follows {
				parted = t.parted()
			}
			if score := t.score(&t.options[smallest], value); final < 0 || parted < fewestParted || parted == fewestParted && score > best {
				start, final, best, fewestParted = i, smallest, score, parted
				budget = stepsPerNode + stepsPerPod*int(t.draft.used[dimPods]/unit)
			}
		}
		t.draft.clear()
	}
	return start, final
}

func indexOfMax(values []float64) int {
	index, highest := -1, math.Inf(-1)
	for i, value := range values {
		if value > highest {
			index, highest = i, value
		}
	}
	return index
}

// upperBound is the score of the option if the waiting pods filled it perfectly.
func (t *tier) upperBound(k *pricing, o *option) float64 {
	var value float64
	for d, price := range k.prices {
		value += price * min(float64(o.room[d]), t.demand[d])
	}
	return t.score(o, value)
}

// score is value for money. Under a limit on the number of Nodes, one that carries less than its
// share scores less, since pods would be left over.
func (t *tier) score(o *option, value float64) float64 {
	score := value / o.price
	if d := slices.Index(o.pool.limited, cluster.ResourceNodes); d >= 0 {
		if share := value * float64(o.pool.left[d]/unit) / t.value; share < 1 {
			score *= share * share * share
		}
	}
	return score
}

// build repeats the best draft, gives the room that is left to any pod, and commits the Node.
func (t *tier) build(seed *batch, start, final int) Claim {
	t.fill(seed, start)
	t.draft.moveTo(final, &t.options[final])
	t.topUp(seed, nil)
	return t.commit(final)
}

// commit launches the option for the draft's pods, and clears the draft.
func (t *tier) commit(option int) Claim {
	allowed := slices.Clone(t.draft.takes[0].batch.mask.bitset)
	var pods []*Pod
	for _, x := range t.draft.takes {
		b := x.batch
		allowed.intersect(b.mask.bitset)
		pods = append(pods, b.pods[len(b.pods)-b.left:][:x.pods]...)
		b.left -= x.pods
		t.addDemand(b, -x.pods)
		t.countOnNewNodes(b.class, x.pods)
		if b.left == 0 {
			t.batchIndex.remove(b)
		}
	}
	claim := t.claim(option, allowed, t.draft.used, math.Inf(1))
	claim.Pods = pods
	t.bought = append(t.bought, purchase{option, slices.Clone(t.draft.takes)})
	t.draft.clear()
	return claim
}

// countOnNewNodes counts pods as being on some new Node.
func (m *model) countOnNewNodes(c *class, pods int) {
	for _, ctr := range c.countedBy {
		if ctr.topologyKey == nil {
			m.change(func(sign int) { ctr.total += int32(sign * pods) })
		}
	}
}
