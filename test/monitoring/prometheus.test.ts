import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';
import { parse, stringify } from 'yaml';
import { DASHBOARDS_DIR, dashboardFiles } from '../../deploy/dashboards/files.js';
import { findInstalled, requireInstalled } from '../infra/installed.js';
import { describeWithProgram } from '../support/programs.js';
import { stateFolder } from '../support/warehouse.js';
import { panelQueries, variableQueries } from './panels.js';
import { ALERTS_FILE, readAlerts, ROOT } from './rules.js';

const CASES_FILE = join(import.meta.dirname, 'alerts.test.yaml');

it("the chart's dashboards are what `npm run dashboards` writes", async () => {
  const files = readdirSync(DASHBOARDS_DIR).map((name) => [name, readFileSync(join(DASHBOARDS_DIR, name), 'utf8')]);
  expect(Object.fromEntries(files)).toEqual(await dashboardFiles());
});

it.each(readAlerts())('$alert is in the docs with its severity and action', ({ alert, labels, annotations }) => {
  const lines = readFileSync(join(ROOT, 'docs/configuration/monitoring.md'), 'utf8').split('\n');
  const cells = lines.find((line) => line.startsWith(`| \`${alert}\``))?.split(/ *\| */);
  expect([cells?.[2], cells?.[4]]).toEqual([labels.severity, annotations.action]);
});

it('every alert has a case where it fires, and one where it must not', () => {
  const { tests } = parse(readFileSync(CASES_FILE, 'utf8')) as {
    tests: { alert_rule_test: { alertname: string; exp_alerts: unknown[] }[] }[];
  };
  const cases = tests.flatMap((test) => test.alert_rule_test);
  expect(new Set(cases.map(({ alertname, exp_alerts }) => `${alertname} ${exp_alerts.length > 0}`))).toEqual(
    new Set(readAlerts().flatMap(({ alert }) => [`${alert} true`, `${alert} false`])),
  );
});

describeWithProgram('promtool', findInstalled('promtool'), 'promtool', () => {
  const promtool = (...args: string[]) =>
    promisify(execFile)(requireInstalled('promtool'), args).then(
      ({ stdout, stderr }) => `${stdout}${stderr}`,
      ({ stdout, stderr }) => expect.fail(`${stdout}${stderr}`),
    );

  it('accepts the alerts', async () => {
    expect(await promtool('check', 'rules', ALERTS_FILE)).toContain(`${readAlerts().length} rules found`);
  });

  it('finds that the alerts fire when they should, and only then', async () => {
    expect(await promtool('test', 'rules', CASES_FILE)).toContain('SUCCESS');
  });

  it('parses the query of every panel and variable', async () => {
    const variables = { namespace: 'data', query_cluster: 'sales', rateInterval: '1m' };
    const queries = [...panelQueries(variables), ...variableQueries(variables)];
    const rules = queries.map(({ dashboard, expr }, index) => ({ record: `${dashboard}:${index}`, expr }));
    const file = join(stateFolder(), 'panels.yaml');
    writeFileSync(file, stringify({ groups: [{ name: 'panels', rules }] }));
    expect(await promtool('check', 'rules', file)).toContain(`${rules.length} rules found`);
  });

  it('accepts the example of a scrape job', async () => {
    const config = parse(readFileSync(join(ROOT, 'deploy/examples/prometheus-scrape.yaml'), 'utf8'));
    // Debian's build has no Kubernetes discovery.
    delete config.scrape_configs[0].kubernetes_sd_configs;
    const file = join(stateFolder(), 'prometheus.yaml');
    writeFileSync(file, stringify(config));
    expect(await promtool('check', 'config', file)).toContain('SUCCESS');
  });
});
