import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const SERVICES = ['coordinator', 'leaf', 'shuffle', 'cache', 'operator', 'cli'];

const forbid = (files, ...patterns) => ({ files, rules: { 'no-restricted-imports': ['error', { patterns }] } });
const noServices = { regex: '/services/', message: 'lib does not import services.' };
const noSyntax = { regex: '/sql/parsing/syntax\\.js$', message: "Only lib/sql knows DuckDB's JSON." };

export default defineConfig(
  { ignores: ['dist', 'build'] },
  js.configs.recommended,
  {
    files: ['**/*.js'],
    languageOptions: {
      globals: Object.fromEntries(
        ['process', 'console', 'performance', 'fetch', 'URL', 'AbortSignal'].map((name) => [name, false]),
      ),
    },
  },
  {
    files: ['lib/**/*.ts', 'services/**/*.ts', 'console/**/*.{ts,tsx}'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['test/**/*.ts', 'deploy/**/*.ts', '*.ts'], extends: [tseslint.configs.recommended] },
  forbid(['console/**/*.{ts,tsx}'], { regex: '/services/|^node:', message: 'The console runs in a browser.' }),
  forbid(['lib/**'], noServices, noSyntax),
  forbid(['lib/planner/**'], noServices, {
    regex:
      '^(?!\\.)|/(state|service|protocol)/|/storage/(?!locations\\.js$)|/sql/(?!(plan|expression|print-expression|functions|column-type)\\.js$)',
    allowTypeImports: true,
    message: 'lib/planner does no I/O.',
  }),
  ...SERVICES.filter((service) => service !== 'cli').map((service) =>
    forbid([`services/${service}/**`], noSyntax, {
      regex: `\\.\\./(${SERVICES.filter((other) => other !== service).join('|')})/`,
      message: 'Services import lib, never each other. services/cli wires them together.',
    }),
  ),
);
