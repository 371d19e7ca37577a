import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { sum } from '../../../../lib/basics/collections.js';
import { type Job, keysOf, type Plan, REMOTE, Simulation, times } from './simulation.js';

const held = ({ query }: Job) => query.claim.heldSlots;
const endless = (reservation?: string): Plan => ({ stages: [times(2000, 500)], reservation });

describe('shares', () => {
  it('gives a lone task all of a leaf, and divides idle slots between tasks that wait together', () => {
    const simulation = new Simulation([8, 8]);
    const job = simulation.add({ stages: [[10], times(4, 10), times(16, 10)] });
    simulation.pass(100);
    expect(job.starts.map(({ slots }) => slots)).toEqual([8, ...times(4, 4), ...times(16, 1)]);
  });

  it('shares by weight between reservations, however many queries each has, and then equally', () => {
    const simulation = new Simulation([8, 8], { dashboards: 3 });
    const jobs = ['dashboards', 'default', 'default', 'default', 'default'].map((name) =>
      simulation.add(endless(name)),
    );
    simulation.pass(2000);
    expect(jobs.map(held)).toEqual([12, 1, 1, 1, 1]);
  });

  it('counts the queues of one job as one query', () => {
    const simulation = new Simulation([8]);
    const jobs = ['a', 'a', 'a', 'b'].map((job) => simulation.add({ ...endless(), job }));
    simulation.pass(2000);
    expect(jobs.map(held)).toEqual([4, 4, 4, 4]);
  });

  it.each([
    { leaves: [1], heavyMs: 500, lightMs: 500 },
    { leaves: [1, 1], heavyMs: 100, lightMs: 100 },
    { leaves: [1, 1], heavyMs: 3000, lightMs: 100 },
    { leaves: [2], heavyMs: 100, lightMs: 2000 },
    { leaves: [3], heavyMs: 500, lightMs: 500 },
    { leaves: [3, 3], heavyMs: 1500, lightMs: 1500 },
  ])('shares $leaves slots by weight over time, with tasks of $heavyMs and $lightMs ms', (load) => {
    const simulation = new Simulation(load.leaves, { heavy: 3 });
    const heavy = simulation.add({ stages: [times(2000, load.heavyMs)], reservation: 'heavy' });
    const light = simulation.add({ stages: [times(2000, load.lightMs)] });
    simulation.pass(100_000);
    expect(heavy.slotMs / light.slotMs).toBeCloseTo(3, 0);
  });

  it('serves batch after interactive, and spares last', () => {
    const simulation = new Simulation([1]);
    const plans = [{ hints: { isSpare: true } }, { isBatch: true }, {}];
    const jobs = plans.map((plan) => simulation.add({ ...plan, stages: [[100, 100]] }));
    simulation.pass(1000);
    expect(jobs.map(({ elapsedMs }) => elapsedMs)).toEqual([600, 400, 200]);
  });

  it("runs a retry before its query's first attempts", () => {
    const simulation = new Simulation([1]);
    simulation.add({ job: 'a', stages: [times(5, 100)] });
    const retry = simulation.add({ job: 'a', stages: [[100]], hints: { isRetry: true } });
    simulation.pass(1000);
    expect(retry.elapsedMs).toBe(100);
  });
});

describe('placement', () => {
  it('keeps a task off a leaf that it avoids, without holding up those behind it', () => {
    const simulation = new Simulation([1, 1]);
    simulation.add({ job: 'a', stages: [[500]] });
    simulation.pass(10);
    const picky = simulation.add({ job: 'a', stages: [[10]], hints: { avoid: ['leaf-1'] } });
    const other = simulation.add({ job: 'a', stages: [[10]] });
    simulation.pass(1000);
    expect([picky.starts, other.starts]).toMatchObject([[{ at: 500, leaf: 'leaf-0' }], [{ at: 10, leaf: 'leaf-1' }]]);
  });

  it('uses an avoided leaf when there is no other, but never for a spare', () => {
    const simulation = new Simulation([2, 2]);
    simulation.pool.setLeaf('leaf-1', 2, 'late');
    const jobs = [true, false].map((isSpare) =>
      simulation.add({ stages: [[10]], hints: { avoid: ['leaf-0'], isSpare } }),
    );
    simulation.pass(1000);
    expect(jobs.map(({ starts }) => starts.length)).toEqual([0, 1]);
  });

  it.each(['late', 'draining'] as const)('sends nothing to a leaf that is %s', (state) => {
    const simulation = new Simulation([4, 1]);
    simulation.add({ stages: [[5000]] });
    simulation.pass(100);
    simulation.pool.setLeaf('leaf-0', 4, state);
    const job = simulation.add({ stages: [times(8, 100)] });
    simulation.pass(10_000);
    expect(job.starts.map(({ leaf }) => leaf)).toEqual(Array(8).fill('leaf-1'));
  });

  it('empties a leaf for a task that needs all of it, although other tasks keep coming', () => {
    const simulation = new Simulation([4]);
    simulation.add({ stages: [Array.from({ length: 500 }, (_, index) => 300 + (index % 7) * 50)] });
    simulation.repeat({ stages: [[30]] });
    simulation.pass(2000);
    const whole = simulation.add({ stages: [[5000]], hints: { needsWholeLeaf: true } });
    simulation.pass(7000);
    expect(whole).toMatchObject({ starts: [{ slots: 4 }], stops: 0, elapsedMs: expect.any(Number) });
  });

  it('lets a small query use a leaf that is being emptied', () => {
    const simulation = new Simulation([4]);
    simulation.add({ stages: [[10_000, 10, 10, 10]] });
    simulation.pass(100);
    const whole = simulation.add({ stages: [[100]], hints: { needsWholeLeaf: true } });
    simulation.pass(100);
    const small = simulation.add({ stages: [[20]] });
    simulation.pass(11_000);
    expect([small.elapsedMs, whole.starts[0]?.at]).toEqual([20, 10_000]);
  });
});

describe('for any load', () => {
  const leaves = fc.array(fc.integer({ min: 1, max: 4 }), { minLength: 1, maxLength: 4 });
  const leaf = fc.nat(3).map((index) => `leaf-${index}`);
  const stage = fc.array(fc.constantFrom(10, 60, 400, 2500), { minLength: 1, maxLength: 6 });
  const plan = fc.record({
    stages: fc.array(stage, { minLength: 1, maxLength: 2 }),
    reservation: fc.constantFrom('default', 'heavy', 'light'),
    isBatch: fc.boolean(),
    keys: fc.constantFrom(undefined, keysOf('sales', 6)),
    hints: fc.oneof(
      fc.constantFrom({}, REMOTE),
      fc.record(
        { isSpare: fc.boolean(), needsWholeLeaf: fc.boolean(), avoid: fc.array(leaf, { maxLength: 2 }) },
        { requiredKeys: [] },
      ),
    ),
  });
  const event = fc.oneof(
    { arbitrary: fc.record({ plan }), weight: 5 },
    { arbitrary: fc.record({ cancel: fc.nat() }), weight: 1 },
    { arbitrary: fc.record({ leaf, becomes: fc.constantFrom('lost', 'late', 'draining', 'ready') }), weight: 2 },
  );
  const script = fc.array(fc.tuple(event, fc.constantFrom(0, 20, 300, 1500)), { maxLength: 14, size: 'max' });

  it('no slot is idle while a task could use it, none leaks, and every query ends', () => {
    const property = fc.property(leaves, script, (sizes, events) => {
      const simulation = new Simulation(sizes, { heavy: 3, light: 0.5 });
      const { pool } = simulation;
      const check = () => {
        simulation.checkBooks();
        const idle = [...pool.leaves.byId.values()].filter((each) => each.state === 'ready' && each.freeSlots > 0);
        const waiting = [...simulation.tasks.keys()].filter(({ state }) => state === 'waiting');
        const wasted = idle.find(
          (each) => !each.booking && waiting.some((task) => !task.attempt.avoid?.includes(each.id)),
        );
        if (wasted) expect.fail(`${wasted.id} is idle at ${simulation.now}`);
      };
      const jobs: Job[] = [];
      for (const [next, ms] of events) {
        if ('plan' in next) jobs.push(simulation.add(next.plan));
        else if ('cancel' in next) jobs.slice(next.cancel % jobs.length, 3).forEach((job) => simulation.cancel(job));
        else if (next.becomes === 'lost') simulation.lose(next.leaf);
        else pool.setLeaf(next.leaf, 2, next.becomes);
        simulation.pass(ms, check);
      }
      pool.setLeaf('newcomer', 2, 'ready');
      while (simulation.tasks.size > 0 && simulation.now < 600_000) simulation.pass(500, check);
      simulation.pass(10);
      expect(jobs.filter(({ elapsedMs }) => elapsedMs === undefined)).toEqual([]);
      expect(pool.claims.tiers.map(({ holding, wanting }) => holding.size + wanting.size)).toEqual([0, 0, 0]);
      expect(pool.isUnsettled).toBe(false);
      expect(new Set(simulation.hinted.map(({ task }) => task)).size).toBe(simulation.hinted.length);
    });
    fc.assert(property, { seed: 4, numRuns: 150 });
  });

  it('slots settle to within one of each weight, in whatever order reservations come', () => {
    const weights = fc.array(fc.integer({ min: 1, max: 5 }), { minLength: 2, maxLength: 4 });
    const property = fc.property(weights, fc.integer({ min: 3, max: 6 }), (all, leafCount) => {
      const simulation = new Simulation(times(leafCount, 8), { ...all } as unknown as Record<string, number>);
      const jobs = all.map((_, name) => (simulation.pass(130), simulation.add(endless(`${name}`))));
      simulation.pass(2000);
      expect(sum(jobs, held)).toBe(leafCount * 8);
      // No reservation could give a slot to another and still have as much for its weight as the other then had.
      for (const [rich, a] of jobs.entries())
        for (const [poor, b] of jobs.entries())
          expect((held(a) - 1) / all[rich]!).toBeLessThan((held(b) + 1) / all[poor]!);
    });
    fc.assert(property, { seed: 4, numRuns: 25 });
  });

  it('no query starves under clients that never pause', () => {
    const property = fc.property(
      leaves,
      fc.integer({ min: 1, max: 12 }),
      stage,
      fc.boolean(),
      (sizes, clients, tasks, needsWholeLeaf) => {
        const simulation = new Simulation(sizes, { heavy: 4 });
        for (let client = 0; client < clients; client++)
          simulation.repeat({ stages: [[40, 40], [20]], reservation: client % 2 ? 'heavy' : 'default' });
        simulation.pass(200);
        const job = simulation.add({ stages: [tasks, [100]], hints: { needsWholeLeaf } });
        // Its share of a single slot is a fifth, divided between it and its reservation's clients.
        const deadline = 5 * (clients / 2 + 2) * (sum(tasks, (ms) => ms) + 200);
        while (job.elapsedMs === undefined && simulation.now < deadline) simulation.pass(100);
        expect(job).toMatchObject({ elapsedMs: expect.any(Number), stops: 0 });
      },
    );
    fc.assert(property, { seed: 4, numRuns: 25 });
  });
});
