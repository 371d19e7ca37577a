import { render } from 'preact';
import { present } from '../lib/basics/collections.js';
import { App } from './app.js';
import { applyTheme, currentTheme } from './session/theme.js';

applyTheme(currentTheme());
render(<App />, present(document.getElementById('app'), 'the root element'));
